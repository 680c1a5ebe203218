import pytest

from driftline.learners.registry import OPTIONS_BY_KIND


@pytest.fixture(scope="module", params=OPTIONS_BY_KIND)
def learner(request):
    return request.param
