"""Titles, initials and short forms. Most end in a full stop that ends no sentence."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.calendar.dates import MONTHS
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import (
    Match,
    after,
    any_of,
    before,
    rule,
    with_capitals,
    word_after,
    word_before,
    word_set,
    word_table,
)

TITLES = word_table("""
    Mr Mister, Mrs Missus, Ms Miz, Messrs Messers, Mme Madame, Mlle Mademoiselle, Dr Doctor,
    Drs Doctors, Prof Professor, Rev Reverend, Fr Father, Hon Honorable, Pres President,
    Gov Governor, Sen Senator, Rep Representative, Gen General, Col Colonel, Maj Major,
    Capt Captain, Cmdr Commander, Lt Lieutenant, Sgt Sergeant, Cpl Corporal, Pvt Private,
    Adm Admiral, Det Detective, Insp Inspector, Supt Superintendent, St Saint, Mt Mount, Ft Fort,
    Lieut Lieutenant, Brig Brigadier, Cdr Commander, Ens Ensign, Spc Specialist, Ofc Officer,
    Pfc Private First Class, Amb Ambassador, Atty Attorney, Msgr Monsignor, Mons Monsieur,
    Sens Senators, Reps Representatives, Profs Professors, Rt Right, Sts Saints,
    Wm William, Geo George, Chas Charles, Thos Thomas, Jas James, Robt Robert, Benj Benjamin
""")
_TITLES_WITHOUT_A_STOP = word_set("Mr Mrs Ms Messrs Mme Mlle Dr Prof Capt Lt Sgt St Mt")
STREETS = word_table("""
    St Street, Dr Drive, Ave Avenue, Rd Road, Blvd Boulevard, Ln Lane, Ct Court, Pl Place,
    Sq Square, Hwy Highway, Pkwy Parkway, Ter Terrace, Cir Circle, Expy Expressway, Fwy Freeway,
    Tpke Turnpike, Trl Trail, Plz Plaza
""")
_SHORT_FORMS = word_table("""
    etc et cetera, vs versus, approx approximately, dept department, Jr Junior, Sr Senior,
    Esq Esquire, Inc Incorporated, Ltd Limited, Corp Corporation, Bros Brothers, govt government,
    yr year, yrs years, hrs hours, mins minutes, wks weeks,
    misc miscellaneous, appt appointment, acct account, qty quantity, avg average, Ph.D P-H-D,
    e.g for example, i.e that is, a.k.a also known as, w/o without, c/o care of, N/A not applicable,
    &c et cetera, Ctrl Control, Cmd Command, Esc Escape, amt amount, pmt payment, Bldg Building,
    Intl International, Natl National, Mfg Manufacturing, Mgr Manager, Rte Route, pkg package
""")
_SHORT_FORMS_WITH_A_STOP = word_table("""
    Co Company, cf compare, viz namely, incl including, excl excluding, esp especially,
    Assn Association, Univ University, Tel Telephone, Attn Attention, Asst Assistant, v versus,
    ea each, bal balance, Assoc Associate, Dist District, Hosp Hospital, Ctr Center, Mtn Mountain,
    Cos Companies, Jct Junction, doz dozen
""")
BEFORE_A_NUMBER = word_table("""
    no number, nos numbers, fig figure, figs figures, vol volume, vols volumes, ch chapter,
    chap chapter, p page, pp pages, para paragraph, sec section, art article, eq equation,
    op opus, ext extension, apt apartment, ste suite, rm room, ref reference, tel telephone,
    c circa, ca circa, est established, max maximum, min minimum, ver version, ep episode,
    pt part, sect section, subd subdivision, bk book, pg page, hwy highway,
    prop proposition, amdt amendment, ord ordinance, exh exhibit, tbl table,
    lat latitude, lon longitude, elev elevation
""")
_STATES = word_table("""
    Ala Alabama, Ariz Arizona, Ark Arkansas, Calif California, Colo Colorado, Conn Connecticut,
    Del Delaware, Fla Florida, Ga Georgia, Ill Illinois, Ind Indiana, Kan Kansas, Ky Kentucky,
    La Louisiana, Md Maryland, Mass Massachusetts, Mich Michigan, Minn Minnesota, Mo Missouri,
    Miss Mississippi, Mont Montana, Neb Nebraska, Nev Nevada, Okla Oklahoma, Ore Oregon,
    Pa Pennsylvania, Tenn Tennessee, Vt Vermont, Va Virginia, Wash Washington, Wis Wisconsin,
    Wyo Wyoming
""")
COMPASS = word_table(
    "N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest"
)
_SAINTS = word_set(
    "Andrew Andrews Anne Anthony Augustine Bernard Catherine Clair Francis George Helena Helens "
    "James John Johns Joseph Jude Laurent Lawrence Louis Lucia Luke Mark Martin Mary Michael "
    "Nicholas Pancras Patrick Paul Peter Petersburg Stephen Thomas Valentine Vincent"
)
NAMES = {*TITLES, *STREETS, *_SHORT_FORMS, *_SHORT_FORMS_WITH_A_STOP}

STREET = rf"{any_of([*STREETS, *STREETS.values(), 'Way'])}\b"
_NO_STREET = re.compile(
    rf"\b(?:Dear|Hello|Hi|Thanks|Ask|See|Call|Visit|[AP]M|\w+day|{any_of(MONTHS)}) $"
)


def is_street(name: str, lead: str, rest: str) -> bool:
    """Tell `Elm St.` from `St. Paul`, and `12 Oak Dr.` from `Dear Dr. Lee`."""
    follows_name = re.search(r"(?:\b[A-Z][\w']*|\bJr\.|\d(?:st|nd|rd|th)) $", lead)
    if not follows_name or _NO_STREET.search(lead):
        return False
    following = re.match(r" ([A-Z]\w*)", rest)
    if name not in TITLES or not following or re.search(r"\d\w? (?:[A-Z][\w.]* ){1,3}$", lead):
        return True
    return name == "St" and following[1] not in _SAINTS and " " in lead.strip()


@rule(rf"\b({any_of(STREETS)})\b\.?", needs=STREETS)
def street(match: Match, language: Language) -> str | None:
    return STREETS[match[1]] if is_street(match[1], before(match), after(match)) else None


@rule(rf"(?<=[a-z], )({any_of(_STATES)})\.(?=,| [a-z\d])", needs=_STATES)
def state(match: Match, language: Language) -> str | None:
    """Expand the state in `Salem, Ore., is`, but not at a sentence's end: `Thank you, Miss.`"""
    return _STATES[match[1]] if word_before(match)[:1].isupper() else None


@rule(rf"(?<= )({any_of(COMPASS)})\b\.?", needs=COMPASS)
def compass_point(match: Match, language: Language) -> str | None:
    """Expand a compass point in an address: `12 N. Main St.`, `W. 57th St.`, `Ohio Ave. NW`."""
    street = re.match(rf" (?=[A-Z\d])(\d)?(?:\w+ ){{1,2}}{STREET}", after(match))
    leads = street and (street[1] or before(match)[-2:-1].isdigit())
    follows = len(match[1]) == 2 and re.search(rf"{STREET}\.? $", before(match))
    return COMPASS[match[1]] if leads or follows else None


@rule(rf"\b({any_of(TITLES)}|MRS?|DR)\b(\.?)", needs=[*TITLES, "MR", "MRS", "DR"])
def title(match: Match, language: Language) -> str | None:
    name = match[1].title()
    is_clear = match[2] or match[1] in _TITLES_WITHOUT_A_STOP
    before_a_name = word_after(match)[:1].isupper() or match[1] in ("Mr", "Mrs", "Ms", "Dr")
    return TITLES[name] if is_clear and before_a_name else None


_DOTTED_SHORT_FORMS = {f"{form}.": said for form, said in _SHORT_FORMS_WITH_A_STOP.items()}
_ALL_SHORT_FORMS = with_capitals(_SHORT_FORMS) | _DOTTED_SHORT_FORMS


@rule(
    rf"(?<![\w./]){any_of(_ALL_SHORT_FORMS)}(?![\w/])\.?(?!\.\.)",
    needs=[".", "/", "&", *(name.rstrip(".") for name in _ALL_SHORT_FORMS)],
)
def short_form(match: Match, language: Language) -> str | None:
    if match[0] == "v." and word_after(match)[:1].isdigit():
        return None  # a verse, a volume or a version
    return _ALL_SHORT_FORMS.get(match[0]) or _ALL_SHORT_FORMS.get(match[0][:-1])


@rule(r"(?:(?<=\()|(?<=[,;] ))([bdr])\.(?= [12]\d{3}\b)", needs="bdr")
def life_event(match: Match, language: Language) -> str:
    """Expand the short forms for born, died and reigned: `(b. 1812, d. 1870)`."""
    return {"b": "born", "d": "died", "r": "reigned"}[match[1]]


@rule(r"\b[Nn][º°]\.?(?= ?\d)", needs="º°")
def numero(match: Match, language: Language) -> str:
    return "number"


@rule(r"\bw/(?= )", needs="/")
def with_(match: Match, language: Language) -> str:
    return "with"


@rule(
    r"(?<![\w.])([A-Za-z]{1,4})(?:\.|(?<=pp)|(?<=[Ee]xt)|(?<=Apt)|(?<=Vol))(?= ?\d| [IVX]+\b)",
    needs=[".", "pp", "ext", "Ext", "Apt", "Vol"],
)
def before_a_number(match: Match, language: Language) -> str | None:
    """Expand a short form that labels a number: `No. 5`, `pp. 10-12`."""
    said = BEFORE_A_NUMBER.get(match[1].lower())
    if not said or match[1] in ("C", "P") or (after(match).startswith(" I ") and said != "volume"):
        return None
    if said == "established" and not re.match(r" ?(?:1[5-9]|20)\d\d\b", after(match)):
        return None  # estimated
    return said.title() if match[1][0].isupper() else said


@rule(
    r"(?<![\w.])(?:[A-Za-z]\.){1,7}[A-Za-z](?!\w)\.?|(?<![\w.'’°])[A-Z]\.(?: [A-Z]\.){0,4}(?= \w)",
    needs=".",
)
def initials(match: Match, language: Language) -> str | None:
    """Spell `U.S.` and `J. R. R. Tolkien`. Piper's phonemiser would end a sentence at each stop."""
    said = words.letters(match[0])
    return f"{said}-" if said.endswith("A") and word_after(match) else said


@rule(r"(?<=\d(?:st|nd|rd|th) )edn?\.", needs=["ed", "edn"])
def edition(match: Match, language: Language) -> str:
    return "edition"


RULES = (
    street,
    state,
    compass_point,
    title,
    short_form,
    life_event,
    edition,
    numero,
    with_,
    before_a_number,
    initials,
)
