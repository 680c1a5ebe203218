"""What a field's name suggests, by common habits of naming. Its values must agree."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")

_IDS = {"id", "uuid", "guid", "uid", "ulid"}
_SERIALS = {"number", "num", "no", "nr", "index", "idx", "key", "ref", "seq", "sequence", "offset"}
_CODES = {
    *("code", "zip", "zipcode", "postcode", "mcc", "sku", "weekday", "dayofweek", "dow", "season"),
    *("type", "kind", "category", "status", "country", "region", "channel"),
}
_AMOUNTS = {"per", "by", "of", "in", "n", "num", "count", "total", "sum", "mean", "avg", "same"}
_TIMES = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "created", "updated"}
_DATES = {*_TIMES - {"time", "ts", "epoch"}, "day", "on", "dt"}
_ENTITIES = {
    *("card", "customer", "user", "account", "client", "member", "patient", "driver", "agent"),
    *("merchant", "shop", "store", "seller", "buyer", "vendor", "company", "terminal"),
    *("device", "sensor", "machine", "vehicle", "host", "ip", "email", "item", "product", "sku"),
}
_QUANTITIES = {"amount", "price", "value", "total", "cost", "quantity", "qty", "size", "duration"}
_LABELS = {"label", "target", "class", "y"}
_OCCURRENCES = {
    *("fraud", "chargeback", "dispute", "refund", "complaint", "spam", "anomaly", "failure"),
    *("click", "conversion", "purchase", "churn", "cancellation"),
}
_OUTCOMES = {
    *_OCCURRENCES,
    *("outcome", "verdict", "decision", "fraudulent", "disputed", "refunded", "clicked"),
    *("converted", "purchased", "churned", "defaulted", "survived", "approved"),
}
# What connectors and frames add to a row. Other names merely suggest that they are no outcome.
_ADDED = re.compile(r"__[a-z]|_(airbyte|fivetran|sdc|ab_cdc|hoodie|dlt|kafka)_|unnamed: \d+$")
_BOOKKEEPING = re.compile(
    r"[_@$]|(meta|metadata|headers|kafka)(\.|$)|kafka_"
    r"|(index|level_0|row_?(nr|num|number)|offset|partition|topic|(schema_?)?version)$"
)


def words(name: str) -> list[str]:
    """The words of a dotted name: `card.issuerId` gives card, issuer and id."""
    return [word.lower() for word in _WORD.findall(name)] or [""]


def names_an_id(name: str) -> bool:
    return words(name)[-1] in _IDS


def names_a_serial(name: str) -> bool:
    return words(name)[-1] in _SERIALS


def names_a_code(name: str) -> bool:
    """Whether a name suggests a code, as `status` does and `orders_per_country` does not."""
    *others, last = words(name)
    return last in _IDS or (last in _CODES and _AMOUNTS.isdisjoint(others))


def names_an_entity(name: str) -> bool:
    """Whether a name is that of something that recurs, as `card`, `shop_no` or `user.id` are."""
    *others, last = words(name)
    if others and last in _IDS | _SERIALS | {"name", "code", "address"}:
        *others, last = others
    return last in _ENTITIES and _AMOUNTS.isdisjoint(others)


def names_a_quantity(name: str) -> bool:
    return not _QUANTITIES.isdisjoint(words(name))


def names_metadata(name: str) -> bool:
    """Whether a tool added the field, as with `__deleted` or `Unnamed: 0`."""
    return bool(_ADDED.match(name.lower())) and not label_likeness(name)


def names_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.match(name.lower()))


def names_a_date(name: str) -> bool:
    own = words(name.rpartition(".")[2])
    is_total = "per" in own or (len(own) > 2 and own[-2:] == ["to", "date"])
    return ("date" in own or own[-1] in _DATES) and not is_total


def names_a_time(name: str) -> bool:
    return not _TIMES.isdisjoint(words(name))


def names_occurrences(topic: str) -> bool:
    """Whether its records tell of something that befalls only some events, as `chargebacks` do."""
    return words(topic)[-1].removesuffix("s") in _OCCURRENCES


def label_likeness(name: str) -> int:
    """How much a name suggests a label: 2 for `label`, 1 for `is_fraud`, else 0."""
    if len(whole := words(name)) == 1 and whole[0] in _LABELS:
        return 2
    own = set(words(name.rpartition(".")[2])) - {"is", "was", "has", "did", "flag"}
    return int(bool(own) and (own <= _OUTCOMES or whole[-1] == "label"))
