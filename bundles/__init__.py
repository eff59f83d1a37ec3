"""The MONAI bundles."""
