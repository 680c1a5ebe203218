"""The private parts of numba that kernels/numba_internals.py builds on."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import numba
import numpy as np
import pytest

import driftline

PACKAGE = Path(driftline.__file__).parent
CHANGED = "numba has changed {}. Adapt kernels/numba_internals.py before raising the version cap."

# Each part with its parameters, or with the text by which numba uses what we override or set.
SIGNATURES = {
    "caching:FunctionCache.__init__": "self py_func",
    "caching:FunctionCache.load_overload": "self sig target_context",
    "caching:FunctionCache._load_overload": "self sig target_context",
    "caching:FunctionCache._index_key": "self sig codegen",
    "caching:FunctionCache._guard_against_spurious_io_errors": "self",
    "caching:UserProvidedCacheLocator.get_suitable_cache_subpath": "py_file",
    "codegen:JITCodeLibrary.__init__": "self codegen name",
    "codegen:JITCodeLibrary._optimize_final_module": "self",
    "codegen:JITCodeLibrary.enable_object_caching": "self",
    "dispatcher:Dispatcher.get_call_template": "self args kws",
    "cgutils:for_range": "builder count start intp",
    "cgutils:get_or_insert_function": "module fnty name",
}
USES = [
    ("caching:FunctionCache.__init__", "self._cache_path ="),
    ("caching:FunctionCache.__init__", "self._impl_class("),
    ("caching:FunctionCache._load_overload", "self._index_key("),
    ("caching:CacheImpl.__init__", "self._locator_classes"),
    ("caching:UserProvidedCacheLocator", "config.CACHE_DIR"),
    ("codegen:JITCodeLibrary.finalize", "self._optimize_final_module()"),
    ("codegen:JITCodeLibrary.finalize", "self._finalize_final_module()"),
    ("codegen:JITCodeLibrary._finalize_final_module", "self._finalized = True"),
    ("compiler:CompilerBase.__init__", "self.state.library ="),
    ("compiler:CompilerBase.__init__", "self.state.targetctx = _make_subtarget("),
    ("typed_passes:BaseNativeLowering.run_pass", "targetctx.get_executable("),
    ("dispatcher:Dispatcher.compile", "self._cache.load_overload("),
    ("dispatcher:Dispatcher.compile", '"numba:compile"'),
    ("types.functions:Dispatcher.get_call_type", ".get_call_template("),
    ("typing.typeof:typeof_impl", "_numba_type_"),
    ("options:DefaultOptions", "_nrt"),
    ("options:DefaultOptions", "no_cpython_wrapper"),
    ("options:DefaultOptions", "no_cfunc_wrapper"),
]


def part(name):
    try:
        return resolve_name(f"numba.core.{name}")
    except (ImportError, AttributeError):
        pytest.fail(CHANGED.format(name))


@pytest.mark.parametrize("name", SIGNATURES)
def test_numba_has_what_we_call_or_override(name):
    parameters = " ".join(inspect.signature(part(name)).parameters)
    assert parameters == SIGNATURES[name], CHANGED.format(name)


@pytest.mark.parametrize(("name", "text"), USES)
def test_numba_uses_what_we_override_or_set(name, text):
    assert text in inspect.getsource(part(name)), CHANGED.format(name)


def test_kernels_run_without_numbas_runtime():
    from driftline.kernels.numba_internals import compiled

    with pytest.raises(numba.NumbaError, match="NRT"):
        compiled(lambda: np.zeros(1))()


def test_no_other_module_uses_them():
    public = r"(import numba$|from numba(\.extending)? import )"
    private = re.compile(
        rf"^\s*(?!{public})(from|import) numba\b|numba\.core|\b(_nrt|_numba_type_|make_array)\b",
        re.MULTILINE,
    )
    users = [file.name for file in PACKAGE.rglob("*.py") if private.search(file.read_text())]
    assert users == ["numba_internals.py"]
