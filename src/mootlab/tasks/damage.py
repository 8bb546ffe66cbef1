"""What a spreadsheet does to cells. A workbook marks its dates and errors, but a CSV file holds only their text."""

import re

from mootlab.errors import InputError
from mootlab.tasks.columns import answer_of, has_options
from mootlab.tasks.files import Row, Rows
from mootlab.tasks.kinds import form

# Excel, LibreOffice and Google Sheets, in any language. A column that is too narrow shows ####.
ERROR = re.compile(r"#[¡¿]?[^\W\d_a-z][^\sa-z]+[!?]|#(?:N/[ADB]|NV|Н/Д|GETTING_DATA)|#{4,}|Err:\d{3}")
MONTH = (
    "(?:jan|ene|gen|f[eé]v|feb|m[aä]r|mrz|mrt|a[pbv]r|ma[yig]|mei|ju[nl]|jui|giu|lug|aug|ago|aoû|se[pt]|o[ckut]t"
    "|nov|d[eéi][cz])"
    r"[tvrsnl]?\.?"
)
# Nobody types a date like these; they are what becomes of 3/4 or 3-4.
SHORT_DATE = re.compile(rf"\d\d?(?:[-/]|\. ?){MONTH}(?:[-/]\d\d)?|{MONTH}[-/]\d\d?", re.IGNORECASE)
TIME = r"\d\d?:\d\d:\d\d(?: [AP]M)?"
FULL_DATE = re.compile(
    rf"(?:\d\d?([-/.])(?:\d\d?|{MONTH})\1(?:\d\d){{1,2}}|\d{{4}}([-/])\d\d?\2\d\d?)(?:[ T](?:{TIME}|0?0:00))?|{TIME}",
    re.IGNORECASE,
)
ROUNDED = re.compile(r"-?\d\.\d{5}E\+(?:1[1-9]|[2-9]\d)")  # how Excel shows a number of twelve digits or more
GUARDED = re.compile(r"=\"([^\"]*)\"|'([-+=\d][^']*)")  # the two ways to keep a spreadsheet from changing a cell


def undamaged(rows: Rows, kind: str | None) -> Rows:
    """A date in full may be a true answer, so it is refused only in a column that is mostly numbers and maths."""
    listed = list(rows)
    for _, row in listed:
        if isinstance(row.get("answer"), str) and (found := GUARDED.fullmatch(row["answer"].strip())):
            row["answer"] = found[1] or found[2] or ""
    answers = [answer for _, row in listed if not has_options(row) and (answer := answer_of(row))]
    dated = any(map(FULL_DATE.fullmatch, answers))
    numeric = dated and 2 * sum(form([each]) in ("number", "latex", "math") for each in answers) >= len(answers)
    for place, row in listed:
        if cause := _cause(row, str(row.get("kind") or kind).lower() == "text", numeric):
            raise InputError(f"{place}: {cause}")
        yield place, row


def _cause(row: Row, is_text: bool, numeric: bool) -> str | None:
    for part in ("question", "context"):
        if ERROR.fullmatch(cell := str(row.get(part)).strip()):
            return f"the {part} is the spreadsheet error {cell}. Repair the cell."
    answer, choices = answer_of(row), row.get("choices")
    texts = row.get("private")
    for text in filter(ERROR.fullmatch, map(str, texts if isinstance(texts, list) else [texts])):
        return f"a private text is the spreadsheet error {text}. Repair the cell."
    if isinstance(choices, list):
        spoilt = [cell for cell in choices if ERROR.fullmatch(str(cell)) or SHORT_DATE.fullmatch(str(cell))]
        if 0 < 2 * len(spoilt) <= len(choices):  # if most are so, the question is about them
            return (
                f"the option {spoilt[0]!r} is a spreadsheet's date or error. Repair the cell and format it as text. "
                "If it is meant, write the options as a list in one column."
            )
    if isinstance(choices, str | list | dict) and answer in choices:
        return None
    meant = f'If it is meant, write it as ["{answer}"].'
    if ERROR.fullmatch(answer):
        return f"the answer is the spreadsheet error {answer}. Repair the cell. {meant}"
    if ROUNDED.fullmatch(answer):
        return f"the answer {answer} is a long number that a spreadsheet rounded. Format the column as text. {meant}"
    if not is_text and (SHORT_DATE.fullmatch(answer) or (numeric and FULL_DATE.fullmatch(answer))):
        return (
            f"the answer {answer!r} is a date or time, as spreadsheets make of 3/4. Format the column as text and "
            f"type it again. {meant}"
        )
    return None
