"""Packaging. `transforms/` and `bundles/` install under `monai_ccv`, not at the top level."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="monai-ccv",
    version="0.1.0",
    description="Outline medical scans from a few examples, and learn which results to check.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.13",  # for the Deploy SDK, which runs on nothing later
    packages=[*find_packages(include=["monai_ccv*"]), "monai_ccv.transforms", "monai_ccv.bundles"],
    package_dir={"monai_ccv.transforms": "transforms", "monai_ccv.bundles": "bundles"},
    package_data={"": ["templates/*", "py.typed"], "monai_ccv.bundles": ["**/*"]},
    install_requires=[
        "torch>=2.8,<2.16",  # MONAI 1.6 cannot be imported with 2.16
        "monai>=1.6",
        "pytorch-ignite>=0.5",
        "transformers>=5.20",
        "onnx>=1.18",
        "onnxruntime>=1.24",
        "huggingface-hub>=1",
        "safetensors>=0.4",
        "sentencepiece>=0.2",
        "numpy>=2",
        "scipy>=1.13",
        "threadpoolctl>=3.5",
        "scikit-image>=0.24",
        "pillow>=10",
        "nibabel>=5.2",
        "SimpleITK>=2.4",
        "pydicom>=3",
        "pylibjpeg>=2",
        "pylibjpeg-libjpeg>=2.1",
        "pylibjpeg-openjpeg>=2.2",
        "pyjpegls>=1.3",
        "highdicom>=0.27",
        "pycocotools>=2.0.8",
        "typer>=0.15",
        "rich>=13",
        "jinja2>=3.1",
        "platformdirs>=4",
        "filelock>=3.13",
        "fire>=0.6",
        "pyyaml>=6",
    ],
    extras_require={
        "demo": ["nilearn>=0.11"],
        "dev": [
            "nilearn>=0.11",
            "pytest",
            "pytest-xdist",
            "hypothesis",
            "ruff",
            "mypy",
            "playwright",
            "jsonschema",
            "dcmqi",
            "mkdocs",
            "setuptools>=77",
        ],
    },
    entry_points={"console_scripts": ["monai-ccv = monai_ccv.cli:program"]},
)
