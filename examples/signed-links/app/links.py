"""Links that redirect for an hour. They are signed, so nothing needs to be stored."""

import os
from pathlib import Path

from flask import redirect, request
from flask.typing import ResponseReturnValue
from itsdangerous import BadData, URLSafeTimedSerializer

LIFETIME_SECONDS = 3600

# The first folder is the function's namespace, whichever that is.
(key_file,) = Path(os.environ["FISSION_SECRETS_DIR"]).glob("*/signing/key")
signer = URLSafeTimedSerializer(key_file.read_bytes())


def sign() -> ResponseReturnValue:
    url = request.form.get("url", "")
    if not url.startswith("https://"):
        return {"error": "url must begin with https://"}, 400
    return {"link": f"/links/{signer.dumps(url)}"}, 201


def follow() -> ResponseReturnValue:
    try:
        url = signer.loads(request.headers["X-Fission-Params-Token"], max_age=LIFETIME_SECONDS)
    except BadData:
        return {"error": "this link is forged or has expired"}, 404
    return redirect(url)
