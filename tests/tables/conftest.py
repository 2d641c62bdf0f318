import pytest

from ptotransfer.cli.main import as_flag
from ptotransfer.errors import spelling_options


@pytest.fixture(autouse=True, scope="module")
def options_as_flags():
    """Messages are checked as the command line shows them."""
    with spelling_options(as_flag):
        yield
