"""Telling from a header what kind of series it is."""

import hashlib
import re

import numpy as np
from pydicom import Dataset

from ..traits import SeriesTraits
from .headers import frame_value, orientation

# In order: an ADC map's description often names the diffusion series that it came from.
_WEIGHTINGS = {
    "ADC": r"(?<![a-z])[de]?adc(?![a-z])|apparent diff",
    "DWI": r"dwi|dti|diff|trace",
    "T1": r"(?<![a-z\d])[es]?t1(?!\d)|[23]d ?t1|mp ?2?rage|spgr|bravo|vibe|lava|thrive",
    "FLAIR": r"flair|dark ?fluid",
    "STIR": r"stir|tirm",
    "SWI": r"swi|swan|t2 ?(\*|star)",
    "T2": r"(?<![a-z\d])[es]?t2(?!\d)|[23]d ?t2|haste|ssfse",
    "PD": r"(?<![a-z])pdw?(?![a-z])|proton",
}
_CONTRAST = r"\+ ?c(?![a-z])|post|(?<![a-z])(gd|gad[a-z]*|ce|km|t1ce?)(?![a-z])"
_SAME_MODALITY = {"CR": "DX", "RG": "DX", "OT": "", "SC": ""}
_NO_AGENT = "", "none", "no", "n"


def traits_of(dataset: Dataset) -> SeriesTraits:
    modality = str(dataset.get("Modality") or "")
    modality = _SAME_MODALITY.get(modality, modality)
    description = _words(dataset.get("SeriesDescription"))
    agent = _words(dataset.get("ContrastBolusAgent")) not in _NO_AGENT
    axes = orientation(dataset)
    return SeriesTraits(
        modality if re.fullmatch("[A-Z]{2,8}", modality) else "",
        _weighting(dataset, description) if modality == "MR" else None,
        agent or bool(re.search(_CONTRAST, description)),
        None if axes is None else int(np.abs(np.cross(*axes)).argmax()),
        _hashed(description),
        _hashed(str(dataset.get("StudyInstanceUID"))),
    )


def is_scout(dataset: Dataset) -> bool:
    if "LOCALIZER" in (dataset.get("ImageType") or ()):
        return True
    named = r"scout|locali[sz]er|topogram|surview|scanogram|^survey|3 ?pl(ane)? loc"
    sectional = dataset.get("Modality") in ("CT", "MR")
    return sectional and bool(re.search(named, _words(dataset.get("SeriesDescription"))))


def _weighting(dataset: Dataset, description: str) -> str | None:
    kind = _words(" ".join(dataset.get("ImageType") or ()))
    if re.search(_WEIGHTINGS["ADC"], kind):
        return "ADC"
    for text in description, kind:
        for name, pattern in _WEIGHTINGS.items():
            if re.search(pattern, text):
                return name
    echo = dataset.get("EchoTime") or frame_value(dataset, 0, "MREchoSequence", "EffectiveEchoTime")
    timing = "MRTimingAndRelatedParametersSequence"
    repetition = frame_value(dataset, 0, timing, "RepetitionTime")
    inversion = dataset.get("InversionTime") or 0
    if not (echo and repetition):
        return None
    if echo >= 50 and repetition >= 1000:
        if "EP" in (dataset.get("ScanningSequence") or ""):
            return "DWI"
        return "FLAIR" if inversion > 1500 else "STIR" if 0 < inversion < 300 else "T2"
    return "T1" if echo < 30 and (repetition < 1000 or 300 < inversion < 1500) else None


def _words(text: object) -> str:
    return " ".join(re.sub(r"[_/.-]", " ", str(text or "").lower()).split())


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
