"""The algebra process: a line of JSON in, a line of JSON out, until its input closes."""

import json
import logging
import signal
import sys
import warnings
from contextlib import suppress
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse, verify

CPU_SECONDS = 1.0  # for each job. CPU time, so that a busy machine gives the same grades.
MAX_LENGTH = 200  # of a simplified expression; a longer one would be less readable than what was written

# Units are gone by now, and math-verify's list of them would make 2m and 2h the same answer.
_LATEX = LatexExtractionConfig(normalization_config=LatexNormalizationConfig(units=False, malformed_operators=True))


class OutOfTime(BaseException):
    """Not an Exception, which math-verify would swallow."""


def simplified(latex: str) -> str | None:
    written = _normal(latex)
    return written if written and _normal(written) == written else None


def equivalent(answer: str, reference: str) -> bool:
    return verify(_parsed(reference), _parsed(answer), allow_set_relation_comp=True, timeout_seconds=None)


def _parsed(latex: str) -> list[Any]:
    return parse(rf"\boxed{{{latex}}}", [_LATEX], "no_fallback", "first_match", None)


def _normal(latex: str) -> str | None:
    parsed = _parsed(latex)
    if not parsed or not isinstance(parsed[0], sympy.Expr):
        return None
    exact = parsed[0].xreplace({number: sympy.Rational(str(number)) for number in parsed[0].atoms(sympy.Float)})
    exact = exact.xreplace({symbol: sympy.I for symbol in exact.free_symbols if str(symbol) == "i"})
    value = sympy.expand(sympy.radsimp(exact.doit(), symbolic=False))
    written = sympy.latex(value)
    return written if len(written) <= MAX_LENGTH and not value.has(sympy.nan, sympy.zoo) else None


def _give_up(*_: object) -> None:
    raise OutOfTime


def serve() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    equivalent(r"\frac{\sqrt{2}}{2}+(x+1)^{2}", r"(1, 2\pi]")  # the first use is slow, and no job should pay for it
    equivalent(r"\frac{1}{x+1}", r"\sin x")
    print("ready", flush=True)
    for line in sys.stdin:
        job, *expressions = json.loads(line)
        reply: dict[str, Any] = {}
        # SIGPROF has no handler, so it ends the process even in code that never returns to Python.
        signal.setitimer(signal.ITIMER_PROF, 2 * CPU_SECONDS)
        with suppress(OutOfTime):
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
            try:
                reply["value"] = simplified(*expressions) if job == "simplified" else equivalent(*expressions)
            except Exception:  # SymPy raises every kind on nonsense
                reply["value"] = None
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve()
