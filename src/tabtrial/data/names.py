"""What a column's name says about it. Names are weak evidence, so most of these only tip a balance."""

import re
import unicodedata

_ID_WORDS = {"id", "pid", "uid", "uuid", "guid", "mrn", "ssn", "identifier", "subjid", "usubjid", "barcode", "eartag"}
_SUBJECTS = {"patient", "subject", "participant", "person", "animal", "cow", "herd", "farm", "customer", "user"}
_COUNTERS = {"no", "nr", "num", "number", "index", "idx", "row", "order", "serial", "code", "tag", "key"}
_RECORDS = {"record", "case", "sample", "study", "chart", "accession", "ear", "hospital", "nhs", "medical"}
# What a person is called, or is reached by.
_PERSONAL = {
    *("name", "surname", "firstname", "lastname", "fullname", "forename", "initials", "email", "phone", "address"),
    *("nachname", "vorname", "familienname", "initialen", "nom", "prenom", "nombre", "apellido", "apellidos"),
    *("nome", "cognome", "sobrenome", "naam", "achternaam", "voornaam", "namn", "navn", "nazwisko"),
}
_NAME_PARTS = {"first", "last", "full", "given", "family", "owner"}
# "Study" is a place, but "study number" is as often a patient's.
_ISSUERS = {"hospital", "clinic", "practice", "facility", "institution", "lab", "study", "trial", "cohort"}
_PLACES = {
    *_ISSUERS,
    *("site", "centre", "center", "ward", "herd", "farm", "flock", "pen", "school", "batch"),
    *("village", "town", "city", "district", "county", "region", "country", "postcode", "postal", "zip", "zipcode"),
}
_INDIVIDUALS = {
    *(_SUBJECTS - _PLACES),
    *("pat", "pt", "subj", "individual", "child", "donor", "mouse", "rat", "dog", "horse", "calf"),
    *("patientin", "patienten", "paciente", "paziente", "proband", "probandin", "tier", "kuh"),
    *("pid", "mrn", "ssn", "subjid", "usubjid", "eartag", "surname", "firstname", "lastname", "fullname"),
}
# A word for a subject or a record, a word for its number, or both run together: "pt", "cowno", "Fallnummer".
_STEMS = "|".join(sorted(_INDIVIDUALS | _RECORDS | {"hosp", "fall", "dossier"}))
_ENDINGS = "id|no|nr|num|number|nummer|numero|code|ref"
_ABBREVIATION = re.compile(f"(?:{_STEMS})(?:{_ENDINGS})?|(?:{_ENDINGS})(?:{_STEMS})")
_QUANTITIES = {
    *("age", "alter", "year", "month", "week", "day", "hour", "minute", "time", "visit", "dose", "score", "count"),
    *("weight", "birthweight", "height", "income", "cost", "price", "yield", "baseline", "mg", "kg", "ml", "cm"),
    "rank",
}
_TIME_UNITS = {
    **dict.fromkeys(["hour", "hours", "hr", "hrs"], "hour"),
    **dict.fromkeys(["day", "days"], "day"),
    **dict.fromkeys(["week", "weeks", "wk", "wks"], "week"),
    **dict.fromkeys(["month", "months", "mo", "mos", "mth", "mths"], "month"),
    **dict.fromkeys(["year", "years", "yr", "yrs"], "year"),
}
_TIMES = {"time", "duration", "period", "length", *_TIME_UNITS}
_EVENTS = {
    *("event", "death", "died", "dead", "deceased", "mortality", "relapse", "recurrence", "progression", "failure"),
    *("culled", "censor", "censored", "censoring", "cens", "survival", "surv", "os", "pfs", "dfs", "rfs", "efs"),
}
_FOLLOW_UP = re.compile(
    r"(?:fu|fup|followup|surv|survival|os|pfs|dfs|rfs|event|obs)(?:time|days|months|years|yrs)|lenfol|tte"
)
# The opposite of an event: a flag of this name may be 1 for the rows that had none.
# Cancer registries code "vital status" as 1 for the living.
_NO_EVENT = re.compile(
    r".*(?:cens|cnsr|censor(?:ed|ing)?|alive|free)|cen|[cz]ens[uio]r.*|zensiert"
    r"|living|surv|surviv(?:ed|or|al)|vital(?:status)?|ongoing|ltfu|lebt|vivant|vivo"
)
_NEGATIONS = {"no", "not", "non", "without"}
# A label with one of these words may be a way of leaving a study, and no event.
_LEAVING = re.compile(
    r"alive|living|censored|lost|ltfu|withdr.*|moved|emigra.*|transfer.*|dropout|dropped|ongoing|still|free|study"
)


def unit_of_time(name: str) -> str:
    """The unit that a name such as `os_months` gives, in the singular; or nothing."""
    return next((_TIME_UNITS[word] for word in _words(name) if word in _TIME_UNITS), "")


def names_a_follow_up(name: str) -> bool:
    """Whether a name plainly says that its column is a follow-up time, as `futime` and `days_to_death` do."""
    words = [word for word in _words(name) if word not in ("to", "until", "of", "in", "last", "overall", "total")]
    subject = "".join(word for word in words if word not in _TIMES)
    has_time = bool(set(words) & _TIMES)
    if subject == "followup" or _FOLLOW_UP.fullmatch("".join(words)):
        return True
    return has_time and subject in {*_EVENTS, "fu", "fup", "contact", "observed", "followed", "survived", "atrisk"}


def names_a_bare_time(name: str) -> bool:
    """Whether a name says only that its column is a length of time, as `time` and `n_days` do. `year` is a date."""
    words = set(_words(name)) - {"n", "in"}
    return bool(words) and words <= {"time", "duration", "days", "weeks", "months", "years"}


def names_a_time(name: str) -> bool:
    """Whether a name holds a word such as "day" or "time", and is not an age."""
    words = set(_words(name))
    return bool(words & _TIMES) and "age" not in words


def names_an_event(name: str) -> bool:
    """Whether a name, or a label, is that of an event that follow-up waits for."""
    return bool(set(_words(name)) & {*_EVENTS, "status", "alive", "fstat"})


def names_only_an_event(name: str) -> bool:
    """Whether a name says no more than that, as `died` and `os_status` do. `marital_status` says more."""
    words = set(_words(name))
    return bool(words) and words <= {*_EVENTS, "status", "alive", "fstat", "vital"}


def names_an_absence_of_events(name: str) -> bool:
    """Whether a name such as `censored` or `alive` suggests that 1 marks the rows without an event."""
    words = _words(name)
    if _NEGATIONS & set(words[:-1]) or "lostto" in "".join(words):
        return True
    return any(_NO_EVENT.fullmatch(word) for word in words) and words[-1] != "event"


def hints_at_censoring(label: str) -> bool:
    """Whether a label such as `withdrew consent` or `alive with disease` may mean that there was no event."""
    return any(_LEAVING.fullmatch(word) for word in _words(label))


def names_an_identifier(name: str) -> bool:
    """Whether a name plainly says that its column identifies something, as `patient_id` and `herd` do."""
    words = _words(name)
    if not words:
        return False
    if words[-1] in _ID_WORDS or words[0] == "id":
        return True
    if words[-1].endswith("id") and words[-1].removesuffix("id") in _SUBJECTS | _RECORDS:
        return True
    # "patient" and "patient no" name one; "patient age" and "number of patients" do not.
    if len(words) == 1:
        return words[0] in _SUBJECTS
    return words[-1] in _COUNTERS and set(words[:-1]) <= _SUBJECTS | _RECORDS


def names_a_personal_label(name: str) -> bool:
    """Whether a name says that its column holds what someone is called, as `surname` and `pt_initials` do."""
    return mentions_a_label(name) and set(_words(name)) <= _SUBJECTS | _INDIVIDUALS | _PERSONAL | _NAME_PARTS


def names_a_subject(name: str) -> bool:
    """Whether the name alone is reason to keep a column's values out of a report."""
    return names_an_identifier(name) or names_a_personal_label(name)


def hints_at_a_subject(name: str) -> bool:
    """Whether a name could be short for an identifier. The values must agree: `pt` is also a clotting time."""
    return not _is_one_place(name) and bool(_ABBREVIATION.fullmatch("".join(_words(name))))


def mentions_a_label(name: str) -> bool:
    """Whether a name holds a word such as "name" or "email", be it a person's or a drug's."""
    return bool(set(_words(name)) & _PERSONAL)


def mentions_a_subject(name: str) -> bool:
    """Whether a name holds a word such as "patient" or "herd"."""
    return bool(set(_words(name)) & _SUBJECTS)


def names_a_counter(name: str) -> bool:
    """Whether a name is made only of words such as "row", "no" and "record"."""
    words = set(_words(name))
    return bool(words) and words <= _COUNTERS | _RECORDS | {"unnamed"}


def names_a_person(name: str) -> bool:
    """Whether an identifier's name says that it is one person's or animal's."""
    return bool(_stems(name) & _INDIVIDUALS) or _words(name) in (["id"], ["name"])


def mentions_a_place(name: str) -> bool:
    """Whether a name holds a word such as "hospital", "herd" or "postcode"."""
    return bool(_stems(name) & _PLACES)


def names_a_place(name: str) -> bool:
    """Whether a name can only be a place's. `hospital` and `site_id` are; `hospital_number` may be a patient's."""
    return _is_one_place(name) or bool(_stems(name) & (_PLACES - _ISSUERS))


def names_a_quantity(name: str) -> bool:
    """Whether a name holds a word such as "age", "dose" or "days"."""
    return any(word.removesuffix("s") in _QUANTITIES for word in _words(name))


def _is_one_place(name: str) -> bool:
    words = [word for word in _words(name) if word != "name"]
    return len(words) == 1 and words[0] in _PLACES


def _stems(name: str) -> set[str]:
    words = _words(name)
    return {word.removesuffix("id") for word in words} | set(words)


def _words(name: str) -> list[str]:
    unaccented = "".join(letter for letter in unicodedata.normalize("NFD", name) if not unicodedata.combining(letter))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unaccented)
    return re.findall(r"[^\W\d_]+", spaced.lower())
