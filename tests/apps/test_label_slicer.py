"""An annotator's day, through MONAI Label's own client and the real server."""

import subprocess

import numpy as np
import pytest
import requests
from monailabel.client.client import MONAILabelClient, MONAILabelClientException

from tests.apps.hosts import here, line, running
from tests.apps.scenes import LIVER, OBLIQUE, ball, dice, drawn_on, same_place, voxels
from tests.io.builders import volume

URL = "http://127.0.0.1:8000"
OTHER_ADDRESS = "192.0.2.1"  # given to the test's own namespace


def refusal(call, *arguments, **options):
    with pytest.raises(MONAILabelClientException) as error:
        call(*arguments, **options)
    assert "Status: 400" in error.value.msg
    return error.value.msg


def test_submit_infer_correct_next_and_restart(work, island):
    seeds = {"a": 0, "b": 1, "ward 2/c": 2}
    scans = {
        name: volume(work / "studies" / f"{name}.nii.gz", ball(seed)[0], OBLIQUE)
        for name, seed in seeds.items()
    }
    truth = {name: ball(seed)[1] for name, seed in seeds.items()}
    client = MONAILabelClient(URL, str(work))
    subprocess.run(["ip", "address", "add", OTHER_ADDRESS, "dev", "lo"], check=True)

    with running(line("slicer", "monai-ccv serve"), 8000):
        with pytest.raises(requests.ConnectionError):
            requests.get(f"http://{OTHER_ADDRESS}:8000/info/")
        assert {"ccv", "unimed"} <= set(client.info()["models"])
        first = client.next_sample("helpful", {})["id"]
        assert "submit the label" in refusal(client.infer, "ccv", first, {})

        # A few slices fill in their volume, even with no example.
        slices = truth[first] * np.isin(np.arange(7), (1, 3))
        upload = drawn_on(scans[first], slices.astype(np.uint8), work / "slices.nii.gz")
        params = {"label_info": [{"name": "liver", "id": 1}], "selected_label_name": "liver"}
        filled = voxels(client.infer("ccv_scribbles", first, params, upload)[0])
        assert np.array_equal(filled[..., [1, 3]], slices[..., [1, 3]])
        assert dice(filled[..., 2], truth[first][..., 2]) > 0.7
        assert client.info()["datastore"]["completed"] == 0

        client.save_label(first, drawn_on(scans[first], truth[first], work / "l.nii.gz"), "", LIVER)
        assert client.info()["labels"] == ["liver"]
        offered = [client.next_sample("helpful", {}) for _ in range(2)]
        assert {one["id"] for one in offered} == set(seeds) - {first}
        name = offered[0]["id"]
        assert offered[0]["path"] == str(scans[name])

        path, said = client.infer("ccv", name, {"save_label": True})
        mask = voxels(path)
        assert same_place(path, scans[name]) and mask.dtype == np.uint8
        assert dice(mask, truth[name]) > 0.7
        assert said["label_names"] == {"liver": 1} and said["ratings"][0]["name"] == "liver"
        assert np.array_equal(voxels(client.download_label(name, "original")), mask)
        assert client.infer("ccv", name, {})[1]["examples"] == 1  # The prediction is no example.
        assert here(line("slicer", "monai-ccv segment")) == 0
        assert np.array_equal(voxels(work / "results" / f"{name}.nii.gz"), mask)

        inside, outside = np.argwhere(mask)[mask.sum() // 2].tolist(), [40, 4, 5]
        clicks = {"label": "liver", "foreground": [outside], "background": [inside]}
        clicked = voxels(client.infer("ccv_clicks", name, clicks)[0])
        assert (mask[*outside], clicked[*outside], clicked[*inside]) == (0, 1, 0)
        clicks["foreground"] = [[45, 0, 0]]
        assert "delete it" in refusal(client.infer, "ccv_clicks", name, clicks)

        scribbles = mask.copy()
        scribbles[*inside], scribbles[38:43, 4, 5] = 2, 3
        names = "liver", "background_scribbles", "foreground_scribbles"
        params["label_info"] = [{"name": one, "id": n} for n, one in enumerate(names, 1)]
        upload = drawn_on(scans[name], scribbles, work / "scribbles.nii.gz")
        scribbled = voxels(client.infer("ccv_scribbles", name, params, upload)[0])
        assert scribbled[38:43, 4, 5].all() and not scribbled[*inside]

    # MONAI Label's own command listens on every interface, and the app still keeps others out.
    assert here(line("serve", "monai-ccv app")) == 0
    with running(line("serve", "monailabel start_server").replace("--host 127.0.0.1", ""), 8000):
        assert requests.get(f"http://{OTHER_ADDRESS}:8000/info/").status_code == 403
        assert requests.get(f"{URL}/info/", headers={"Origin": "null"}).status_code == 403
        assert np.array_equal(voxels(client.infer("ccv", name, {})[0]), mask)
        session = client.create_session(str(scans[name]))["session_id"]
        for sent in {"file": str(scans[name])}, {"session_id": session}:
            assert np.array_equal(voxels(client.infer("ccv", "elsewhere", {}, **sent)[0]), mask)
        assert "no scan called" in refusal(client.infer, "ccv", str(scans[name]), {})

        requests.delete(f"{URL}/datastore/label", params={"id": first, "tag": "final"})
        assert "submit the label" in refusal(client.infer, "ccv", name, {})
