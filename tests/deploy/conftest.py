import pytest

from support.fresh_image import FreshImage


@pytest.fixture
def image(tmp_path):
    image = FreshImage(tmp_path / "image")
    yield image
    image.service.stop()
