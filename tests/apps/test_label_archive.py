"""A round trip through a real Orthanc, which listens everywhere and so is kept on an island."""

import shutil
from io import BytesIO

import numpy as np
import pydicom
import requests
from monailabel.client import MONAILabelClient

from tests.apps.hosts import blocks, here, line, need, running, shell
from tests.apps.scenes import LIVER, ball, dice, drawn_on, seg_voxels, voxels, write_series
from tests.io import builders

ORTHANC, URL = "http://127.0.0.1:8042", "http://127.0.0.1:8000"
MR = {"Modality": "MR", "SOPClassUID": pydicom.uid.MRImageStorage}


def stored_segs():
    query = {"Level": "Instance", "Query": {"Modality": "SEG"}}
    return requests.post(f"{ORTHANC}/tools/find", json=query).json()


def store(path):
    return requests.post(f"{ORTHANC}/instances", path.read_bytes()).json()["ID"]


def test_a_series_comes_in_and_its_seg_becomes_an_example(work, island):
    need(shutil.which("Orthanc"), "Orthanc is not installed")
    series = [write_series(work / "scans" / f"s{seed}", seed, **MR) for seed in range(2)]
    write_series(work / "scans" / "ct", 2)
    first, second = (one[0].SeriesInstanceUID for one in series)
    (work / "orthanc.json").write_text(*blocks("ohif", "json"))
    client = MONAILabelClient(URL, str(work))

    with running(line("ohif", "Orthanc"), 8042):
        shell(line("ohif", "dicomweb_client"))
        with running(line("ohif", "monai-ccv serve"), 8000):
            assert client.info()["datastore"]["total"] == 3
            assert client.info()["labels"] == ["liver"]
            scan = work / "scan.nrrd"
            scan.write_bytes(requests.get(f"{URL}/datastore/image", {"image": first}).content)
            assert np.array_equal(voxels(scan), ball(0)[0])
            client.save_label(first, drawn_on(scan, ball(0)[1], work / "l.nii.gz"), "", LIVER)

            [submitted] = stored_segs()
            content = requests.get(f"{ORTHANC}/instances/{submitted}/file").content
            seg = pydicom.dcmread(BytesIO(content))
            assert seg.StudyInstanceUID == series[0][0].StudyInstanceUID
            assert seg.SegmentSequence[0].SegmentLabel == "liver"
            example = builders.made(work / "examples" / "masks" / "s0.dcm")
            example.write_bytes(content)
            assert not builders.dciodvfy_errors(example)
            assert np.array_equal(seg_voxels(example, work / "scans" / "s0"), ball(0)[1])
            assert np.array_equal(voxels(client.download_label(first, "final")), ball(0)[1])

            # The CT is never offered. OHIF's request gets raw voxels, equal to the command's.
            assert [client.next_sample("helpful", {})["id"] for _ in range(2)] == [second] * 2
            answer = requests.post(
                f"{URL}/infer/ccv",
                params={"image": second, "output": "image"},
                data={"params": '{"result_extension": ".nrrd", "result_compress": false}'},
                headers={"Origin": URL},
            )
            shutil.copytree(work / "scans" / "s0", work / "examples" / "images" / "s0")
            assert here("monai-ccv segment scans/s1 --examples examples --output out") == 0
            mask = seg_voxels(work / "out" / "s1.dcm", work / "scans" / "s1")
            assert answer.content.endswith(mask.tobytes("F")) and dice(mask, ball(1)[1]) > 0.7
            assert "OHIF" in requests.get(f"{URL}/ohif/").text
            assert len(requests.get(f"{URL}/proxy/dicom/qido/studies").json()) == 3

            def labelled():
                objects = client.datastore()["objects"]
                return {name for name in objects if "final" in objects[name]["labels"]}

            # A prediction is no example, nor is another structure. A person's SEG is.
            store(work / "out" / "s1.dcm")
            by_hand = pydicom.dcmread(work / "out" / "s1.dcm")
            by_hand.SegmentSequence[0].SegmentAlgorithmType = "MANUAL"
            for structure, expected in ("spleen", {first}), ("Liver", {first, second}):
                by_hand.SegmentSequence[0].SegmentLabel = structure
                by_hand.SOPInstanceUID = pydicom.uid.generate_uid()
                by_hand.SeriesInstanceUID = pydicom.uid.generate_uid()
                builders.save(work / "hand.dcm", by_hand)
                store(work / "hand.dcm")
                assert labelled() == expected

            # The newest SEG counts, and a deleted one does not.
            client.save_label(first, drawn_on(scan, ball(5)[1], work / "l.nii.gz"), "", LIVER)
            assert np.array_equal(voxels(client.download_label(first, "final")), ball(5)[1])
            for instance in stored_segs():
                requests.delete(f"{ORTHANC}/instances/{instance}")
            assert labelled() == set()
