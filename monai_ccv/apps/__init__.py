"""The product inside other programs: MONAI Label and MONAI Deploy."""
