"""One real server on pictures: many clients, a browser, and the Train button."""

import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import requests
import yaml
from monailabel.client.client import MONAILabelClient, MONAILabelClientException
from playwright.sync_api import sync_playwright

from monai_ccv import io, unimed
from tests.apps.hosts import free_port, need, running
from tests.apps.scenes import LIVER, dice, drawn_on, voxels
from tests.runs.helpers import disc, save
from tests.unimed.shapes import tiny_recipe

CLIENTS, EACH = 8, 25
# No two pictures are the same size, so a mask that went to the wrong client cannot pass.
PICTURES = {f"p{seed:02}": disc(seed, (48 + seed, 80)) for seed in range(2 * CLIENTS + 1)}


def truth(name):
    return PICTURES[name][1].T[..., None]


@pytest.fixture(scope="module")
def server(tmp_path_factory, dino):
    folder, port = tmp_path_factory.mktemp("crowd"), free_port()
    for name, (pixels, _) in PICTURES.items():
        save(folder / "studies" / f"{name}.png", pixels)
    recipe = tiny_recipe(str(folder / "encoder")).changed(steps=80)
    (folder / "recipe.yaml").write_text(yaml.safe_dump(asdict(recipe)))
    (folder / "tmp").mkdir()
    command = (
        f"env TMPDIR={folder}/tmp MONAI_LABEL_SESSION_PATH={folder}/sessions "
        f"{sys.executable} -m monai_ccv serve --fast "
        f"--studies {folder}/studies --port {port} --recipe {folder}/recipe.yaml"
    )
    with running(command, port) as process:
        url = f"http://127.0.0.1:{port}"

        def client():
            return MONAILabelClient(url, str(folder))

        def submit(name):
            path = drawn_on(folder / f"studies/{name}.png", truth(name), folder / f"{name}.nrrd")
            client().save_label(name, path, "", LIVER)

        submit("p16")
        yield SimpleNamespace(url=url, folder=folder, client=client, submit=submit, pid=process.pid)


def test_eight_clients_at_once(server):
    together, memory = threading.Barrier(CLIENTS, timeout=200), {}

    def work(index):
        client, own, submitted = server.client(), f"p{index:02}", f"p{index + CLIENTS:02}"
        for turn in range(EACH):
            if turn in (2, 8):
                together.wait()
                memory[turn] = psutil.Process(server.pid).memory_info().rss
            if turn == 2:
                server.submit(submitted)
            elif turn == 5:
                assert client.next_sample("helpful", {"seconds": 0})["id"] in PICTURES
            else:
                click = [0, turn, 0]
                path, said = client.infer("ccv", own, {"foreground": [click]} if turn % 2 else {})
                mask = voxels(path)
                assert mask.shape == truth(own).shape and mask[*click] == turn % 2
                assert dice(mask, truth(own)) > (0.5 if turn % 2 else 0.8)
                assert turn < 8 or said["examples"] == CLIENTS + 1

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(work, range(CLIENTS)))
    growth = psutil.Process(server.pid).memory_info().rss - memory[8]
    print(f"growth over the last {CLIENTS * (EACH - 8)} requests: {growth / 1e6:.1f} MB")
    assert growth < 20e6
    for name in list(PICTURES)[CLIENTS:]:
        assert np.array_equal(voxels(server.client().download_label(name, "final")), truth(name))
    [uploads] = (server.folder / "tmp").glob("monai-ccv-*")
    assert uploads.stat().st_mode & 0o077 == 0 and not list(uploads.glob("*.nrrd"))


def test_a_page_from_another_origin_gets_nothing(server, tmp_path):
    need(chromium := shutil.which("chromium"), "chromium is not on PATH")
    reads = """async url => ({
        json: await fetch(url + "/info/").then(answer => answer.ok, () => false),
        picture: await new Promise(done => Object.assign(new Image(), {
            onload: () => done(true), onerror: () => done(false),
            src: url + "/datastore/image?image=p00"})),
    })"""
    trains = 'url => fetch(url + "/train/unimed", {method: "POST", mode: "no-cors"}).catch(() => 0)'
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site, sync_playwright() as playwright:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        assert page.evaluate(reads, server.url) == {"json": False, "picture": False}
        page.evaluate(trains, server.url)
        page.goto(f"{server.url}/info/")
        assert page.evaluate(reads, server.url) == {"json": True, "picture": True}
        site.shutdown()
    assert requests.get(f"{server.url}/train/").status_code == 404
    rebound = requests.get(f"{server.url}/info/", headers={"Host": "elsewhere.example"})
    assert rebound.status_code == 403


def test_the_train_button_makes_a_model_that_answers_to_text(server):
    client = server.client()
    with pytest.raises(MONAILabelClientException) as error:
        client.infer("unimed", "p00", {})
    assert "press Train" in error.value.msg
    for name in list(PICTURES)[CLIENTS:]:
        server.submit(name)
    client.train_start("unimed", {})
    while (status := client.train_status())["status"] in ("SUBMITTED", "RUNNING"):
        time.sleep(0.5)
    assert status["status"] == "DONE", "\n".join(status["details"])

    info = client.info()
    assert info["models"]["unimed"]["labels"] == {"liver": 1}
    path, said = client.infer("unimed", "p00", {"text": "liver"})
    network = unimed.load(info["train_stats"]["unimed"]["model"])
    scan = io.read_image(server.folder / "studies/p00.png")
    expected = unimed.UniMedInferer("liver").predict(scan, network)
    assert np.array_equal(voxels(path)[..., 0].T, expected.result.mask.layers[0])
    assert dice(voxels(path), truth("p00")) > 0.5 and len(said["boxes"]) == len(expected.boxes)
    with pytest.raises(MONAILabelClientException) as error:
        client.infer("unimed", "p00", {"text": "kidney"})
    assert "liver" in error.value.msg
