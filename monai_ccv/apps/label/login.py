"""Mending MONAI Label's login, which refuses every token under PyJWT 2."""

from functools import partial
from types import SimpleNamespace

import jwt
from monailabel.endpoints.user import auth

# It checks tokens against the realm's RSA key. With HS256, that public key would be the secret.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]


def mend_login() -> None:
    """Name the algorithms that MONAI Label 0.8.5 leaves out, for its own use of PyJWT alone."""
    auth.jwt = SimpleNamespace(decode=partial(jwt.decode, algorithms=_ALGORITHMS))
