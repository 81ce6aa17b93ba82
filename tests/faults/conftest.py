from tests.sdk.conftest import api, header  # noqa: F401
