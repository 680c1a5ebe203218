"""Lists of items, from plain Python values."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftline.decoding.values import RowErrors, read_categories, short_repr
from driftline.decoding.wrappers import unwrapped
from driftline.records.batch import MAX_BASKET_ITEMS, Baskets

# Also one that is broken, but not an item such as `[new] shoes`.
_LIKE_A_LIST = re.compile(r"""\s*+\[(\s*+["'{\[]|[^\]]*+(\]\s*+)?$)""")
_PRINTED_ITEM = r"'[^'\\]*'" + r'|"[^"\\]*"'
_PRINTED_LIST = re.compile(rf"\s*\[(?:(?:{_PRINTED_ITEM}),?\s*)++\]\s*")


def read_baskets(
    values: Sequence[Any], sizes: NDArray[np.float64], names: dict[float, str]
) -> tuple[RowErrors, Baskets]:
    """Fill `sizes` from lists, or from text that spells a list.

    Empty items are left out, and so are all those of a basket with an error.
    """
    errors: RowErrors = {}
    lists = values
    if set(map(type, values)) - {list} or max(map(len, values), default=0) > MAX_BASKET_ITEMS:
        lists = [_as_list(value, row, errors) for row, value in enumerate(values)]
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    codes = np.empty(lengths.sum())
    item_errors = read_categories(list(chain.from_iterable(lists)), codes, names)
    if item_errors:
        rows = lengths.cumsum().searchsorted(list(item_errors), "right").tolist()
        errors |= dict(zip(rows, item_errors.values(), strict=True))
        codes[np.isin(np.repeat(np.arange(len(lists)), lengths), rows)] = np.nan
    baskets = without_empty_items(lengths, codes, sizes)
    if lists is not values:
        sizes[[row for row, value in enumerate(values) if value is None]] = np.nan
    return errors, baskets


def without_empty_items(
    lengths: NDArray[np.int64], codes: NDArray[np.float64], sizes: NDArray[np.float64]
) -> Baskets:
    """Baskets of the items that are not missing. Also fills `sizes`."""
    sizes[:] = lengths
    if (empty := np.isnan(codes)).any():
        rows = np.repeat(np.arange(len(lengths)), lengths)
        sizes -= np.bincount(rows[empty], minlength=len(lengths))
        codes = codes[~empty]
    return Baskets.of(sizes, codes)


def _as_list(value: Any, row: int, errors: RowErrors) -> Sequence[Any]:
    value = unwrapped(value)
    items = _split(value) if isinstance(value, str) else [] if value is None else value
    if isinstance(items, set | frozenset):
        items = sorted(items, key=str)
    if not isinstance(items, list | tuple | np.ndarray):
        errors[row] = f"{short_repr(value)} is not a list of items"
    elif len(items) > MAX_BASKET_ITEMS:
        errors[row] = f"it has {len(items):,} items; the limit is {MAX_BASKET_ITEMS:,}"
    else:
        return list(items)
    return []


def _split(text: str) -> object:
    """A table's cell: a list as JSON or Python writes it, or items with commas between them."""
    if not _LIKE_A_LIST.match(text):
        return [item.strip() for item in text.split(",")]
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        if not _PRINTED_LIST.fullmatch(text):
            return text
        return [quoted[1:-1] for quoted in re.findall(_PRINTED_ITEM, text)]
