"""`${aws-secret:NAME}` and `${aws-secret:NAME#FIELD}`, from AWS Secrets Manager."""

import json

from tieout.errors import ControlError
from tieout.runtime.aws.session import client, region_of, translated


def fetch_secret(reference: str) -> str:
    name, _, field = reference.partition("#")
    with translated(f"read the secret {name}"):
        text = client("secretsmanager", region_of(name)).get_secret_value(SecretId=name).get("SecretString")
    if text is None:
        raise ControlError(f"the secret {name} is binary: store it as text")
    try:
        return str(json.loads(text)[field] if field else text)
    except (ValueError, KeyError, TypeError):
        raise ControlError(f"the secret {name} is not a JSON object with the field {field!r}") from None
