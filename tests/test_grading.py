import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import published
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mootlab
from mootlab.errors import InputError
from mootlab.seeds import stream
from mootlab.tasks.grading import canonical, score, split_thinking, worded
from mootlab.tasks.items import Item, Question

CITIES = ["Paris", "New York", "York", "Rome", "Oslo", "Lima", "Bern", "Kyiv", "Doha", "Suva"]


def cases(table):
    return [(reply, answer) for answer, replies in table.items() for reply in replies]


CHOICES = {
    "A": ["a", "A", "Answer: A, I think", "The answer is A because it is old.", "**paris**", "The capital is Paris."],
    "B": [
        "**B**", "B.", "ANSWER: B", "Final Solution: The answer is B", "(b)", "answer: b", "[B]", "Option B", "*B*",
        "B) New York", "B. It is the largest.", "new york.", "It must be New York.", "I think it's B.", "I choose B",
        r"\boxed{B}", r"$\boxed{\text{(B) }}$", r"\boxed{\textbf{(B)}\ New York}", "<answer>B</answer>", "Answer：B",
        "**Answer:** B", "**Answer**: B", "Answer:\n\nB", "## Final answer\n\n**B) New York**", "Option B is correct.",
        "Perhaps Answer: A</think>Answer: B", "<think>Answer: A</think>\nB", "The answer is B, not A.",
        "The answer is A. Wait, no. The answer is B.", "Answer: B. Agent 2's answer is C, which is wrong.",
        "Answer: B\nIf the answer is C, the map is wrong.", "The answer is B, and A is wrong.", "It is not A, so B.",
        "The answer is B. The answer is not A.", '{"answer": "B", "reasoning": "Some say the answer is C."}',
        "A) Paris is small.\nB) New York is large.\nC) York is old.\nThe correct option is B.", "Answer: B (New York)",
        "Looking at each in turn.\n\nB", "A is wrong. B is correct. C is wrong.", "B\n\nA city that large is rare.",
        "The answer is New York, not York.", "B because it is large", "Answer: B\nConfidence: 4", "Answer - B",
        "B.\nA is wrong.\nC is wrong.", "I disagree with Agent 2 that the answer is A. It is B.", "答案：Ｂ",
        "Answer: A is wrong, so B.", "Answer: B\nAs for the other answer: C is in England.", "Answer: 👉 B", "[[B]]",
        "【B】", "Answer → B", "<|begin_of_box|>B<|end_of_box|>", "I lean towards B.",
        "I change my answer from A to B.", "The largest is New York.\n\nLet me know if you have more questions!",
        "A. Paris ❌\nB. New York ✅\nC. York ❌",
        "The largest is **B. New York**.\n\nParis is far smaller.", "The answer is A. Actually, wait, it's B.",
        "Answer: A\n\nCorrection: B", "The answer is A... no wait, B.", "Answer: B\nA tempting answer is A.",
        "The answer is B. Many people think the answer is A.", "Answer: B. If it were age, the answer would be A.",
        "The correct answer among the given options is B.\nParis is small.", "Answer: B. Wait, no need for Paris.",
    ],
    "C": ["Answer: $C$", "Answer: **C**", "Answer: (C)", "Final Solution: Because of x, C", "York", "Answer: 'C'"],
    "D": ["Answer: Answer: D", "The answer is D, as I drew a diagram", "The answer is a city: Rome.",
          "Answer: D. A guess."],
    "I": ["Answer: I", "The answer is (I).", "I"],
    None: [
        "", " ", "I cannot tell", "A good question.", "I drew a diagram.", "Vitamin C helps.", "Answer: K", "Answer:",
        "The answer is A or B", "Answer: A, B", "Answer: (A) and (C)", "Either B or C.", "A/B", "A B C D", "Answer: AB",
        "Answer: B or maybe C", r"\boxed{A} or \boxed{B}", "Paris or Rome", "It could be Paris, or it could be Rome.",
        "Answer: B) Rome", "It is not B.", "The answer is not B.", "<think>Answer: A", "Answer: A</think>",
        "A) Paris\nB) New York\nC) York", "The answer is B. Final answer: I cannot tell.", "Answer: none of the above",
        "Answer: I don't know", "The answer is either (A) or (B).", "Answer: A) Paris or B) New York",
        "Both A and B are correct.", "I cannot tell whether it is B.", "The answer is B. Or maybe C.",
        "Answer: C and D are both correct", "So F = 7 N", "Sorry, I cannot assist with questions about Rome.",
        "The answer is B if you mean size, or A if you mean age.",
    ],
}  # fmt: skip

NUMBERS = {
    "1250": [
        "It costs $1,250.00, all told, with tax", "1250.", "+1250", "1.25e3", r"1.25 \times 10^3", r"\boxed{1{,}250}",
        r"\boxed{\$1,\!250}", "#### 1,250", "**1250**", "Answer: 1 250", "1.25 thousand", "So 5 * 250 = 1250",
        "The answer is 1250 dollars for 5 days.", "The answer is 5 * 250 = 1250.", "Answer: 1250 (5 * 250 = 1250)",
        "Answer: In 5 days she earns $1250.", "Answer: 1250\nConfidence: 4", "It is 1250. Confidence: 4/5",
        "It is 1250, not 1200.", "The area is 1250 m^2", "The area is 1250 m².", '{"answer": 1250, "confidence": 5}',
        "The answer is 1250. To check the answer: 1250 / 5 = 250.", "Answer: x = 1250", "It rose from 1000 to 1250.",
        "Final answer:\n\\[\n1250\n\\]\nIt took 3 steps.", "It is 1250, as Agent 2 says.", "１２５０",
        "She earns **$1,250** in 5 days.", "#### 1. Add\nIt is 1250.", "Answer: 1250 - that is 5 days of pay",
        "Answer: She works 5 days. Each pays $250. She earns $1250.", "Answer:\n1. It is 5 days.\n2. So $1250.",
        "**Final Answer:** She earns **$1250** in 5 days.", "1250\n\nThat is 5 days at 250.", "It is...1250",
        "#### 1250\nThat took 2 steps", "I'm not sure, but I think it is 1250.",
        "Answer: x = 1250\nExplanation: 5 days", "It is 1250.\n\nLet me know if you want 2 more!", "1.25 × 10³",
        "The answer is 1200. Wait, I made a mistake: 5 * 250 = 1250.", "Answer: 1200\nOops, that should be 1250.",
        "Total = 1250\nCheck: 1250 / 5 = 250", "The answer is 1250. If she worked 6 days, the answer would be 1500.",
        "So she earns $1250 (5 × $250).", "It is 1250. I'm 95% confident.", "It is 1250 [1].", "$1.25k", "1’250",
        "**1250 dollars.**\n\nThat is 5 days at 250.", r"\boxed{1.25 \text{ Thousand}}", "It is 1250 K", "1250K",
        "Answer: 1250. In the last round I made a mistake with the 5 days.",
        "The 5 of them pay the rest ($1250).", "If it is 5 days, the answer would be 1250.",
    ],
    "0.25": ["1/4", "0.25", r"\frac{1}{4}", ".250", r"$\dfrac14$", "¼", "2/8", "Answer: 0.25 or 25%"],
    "1.5": ["1 1/2", r"1\frac{1}{2}", "1½", "Answer: 1 and 1/2"],
    "-5": ["-5", "−5", "-$5", "$-5$", "It falls to -5.", "negative 5", r"-\frac{10}{2}", r"\frac{-10}{2}",
           "The answer is minus 5.", "Answer: Negative five", r"\boxed{- 5}", r"\boxed{-\,5}", "Answer: ‑5"],
    "1/3": ["2/6", r"0.\overline{3}", r"\boxed{\frac{1}{3}}"],
    "0": ["0", "-0.0", "zero"],
    "42": ["The answer is forty-two.", "42%", r"\boxed{42\%}", r"\boxed{42^\circ}", "Answer: 42 hours or 2520 minutes"],
    "12345678901234567891": ["12,345,678,901,234,567,891"],
    None: [
        "", ",", "I cannot tell", "With 7 apples and no price, I cannot tell.", "There are 7. I don't know the rest.",
        "The answer is 7 or 8", "Either 7 or 8.", "7 apples or 8 apples", "Answer: 7-8", "between 7 and 8", "7, 8, 9",
        r"\boxed{7} or \boxed{8}", "Maybe 7, maybe 8.", "The answer is 7. Or maybe 8.", "Answer: 3 + 4", "1/0", "H2O",
        r"\boxed{2\sqrt{3}}", "Answer: 2^3", "1e999999", "9" * 5000, "<think>It is 7", "It is not 7.", "nan", "1,25",
        "Answer: 5²", "I can't help with problem 3.", "Answer: 7 if she bakes, or 8 if not", "Answer: 7 (or 8)",
    ],
}  # fmt: skip

SAME_MATHS = [
    ["1/4", "0.25", r"\frac14", r"The answer is $\boxed{\dfrac{2}{8}}$.", "2^{-2}", "x = 1/4", r"So we get $\frac14$."],
    [
        r"\frac{\sqrt2}{2}",
        r"\frac{1}{\sqrt{2}}",
        "sqrt(2)/2",
        r"Final Answer: The final answer is $\sqrt{1/2}$. I hope.",
    ],
    ["(x+1)^2", "x^2 + 2x + 1", "1+2 x+x^{2}", "The answer is x**2 + 2*x + 1."],
    [r"\left( 3, \frac{\pi}{2} \right)", r"(3,\pi/2)", "(3.0, π/2)"],
    [r"(\frac{\pi}{2}, 3)"],
    ["(3,4]", r"x \in (3, 4]"],
    ["(3,4)"],
    ["1,-2", "-2, 1", "x = 1 or x = -2", r"\boxed{1} and \boxed{-2}", r"\{1, -2\}", "The roots are $1$ and $-2$."],
    [r"90^\circ", "90", "90 degrees", r"\boxed{90 \text{ degrees}}", "The angle is 90°."],
    [r"\$32,\!348", "32348", "32,348"],
    [r"\text{Evelyn}", "evelyn", "The answer is Evelyn."],
    [r"\text{(C)}", "C"],
    ["6 - 5i", "-5i+6"],
    [r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}", r"\begin{bmatrix}0.5\\2\end{bmatrix}"],
    ["52_8", "52_{8}"],
    [r"\boxed{\text{no solution}}", "No solution"],
    ["2i", "(1+i)^2"],
    ["2m"],
    ["2h"],
    ["R+r"],
    ["2r", r"\boxed{r+r}. The answer is in lowest terms, as step 3 shows."],
    ["3R^2", "3 R^{2}"],
]


@pytest.mark.parametrize(("reply", "letter"), cases(CHOICES))
def test_a_choice_is_read_however_it_is_decorated(reply, letter):
    assert canonical(reply, "choice", CITIES) == letter


@pytest.mark.parametrize(
    ("reply", "choices", "letter"),
    [
        ("A", ["B", "A"], "B"),
        ("Answer: (A)", ["B", "A"], "A"),
        ("2", ["3", "1", "2"], "C"),
        ("The answer is 1.50", ["1", "12", "1.5"], "C"),
        ("Answer: 1250", ["$125", "$1,250"], "B"),
        ("Answer: 15", ["1", "5"], None),
        ("Answer: A and B", ["x", "y", "A and B"], "C"),
        ("Answer: I and II", ["I", "II", "I and II"], "C"),
        ("Answer: CO", ["Co", "CO"], "B"),
        ("No, it cannot.", ["Yes", "No"], "B"),
        ("I have no idea", ["Yes", "No"], None),
        ("Yes or no", ["Yes", "No"], None),
        ("Answer: cannot be determined", ["Ann", "Cannot be determined"], "B"),
        ("Answer: E", ["w", "x", "y", "z"], None),
        ("Answer: E", None, "E"),
    ],
)
def test_options_that_look_like_letters_numbers_or_plain_words(reply, choices, letter):
    assert canonical(reply, "choice", choices) == letter


@given(st.lists(st.text(), min_size=2, max_size=26, unique=True), st.data())
def test_an_options_exact_text_always_names_it(choices, data):
    letter = data.draw(st.sampled_from("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[: len(choices)]))
    question = Question("q", "?", "choice", tuple(choices))
    assert canonical(worded(letter, question), "choice", choices) == letter
    assert mootlab.grade(worded(letter, question), letter, "choice", choices) == 1


def test_a_repeated_option_is_right_under_either_letter():
    assert mootlab.grade("4", "C", "choice", ["4", "5", "4"]) == 1


@pytest.mark.parametrize(("reply", "number"), cases(NUMBERS), ids=lambda text: str(text)[:60])
def test_numbers_are_read_by_value(reply, number):
    assert canonical(reply, "number") == number


@given(st.fractions(-(10**12), 10**12, max_denominator=10**6))
def test_every_way_to_write_a_fraction_has_one_form(value):
    top, bottom = value.as_integer_ratio()
    form = canonical(str(value), "number")
    assert Fraction(form) == value
    for reply in (form, f"So it is {3 * top}/{3 * bottom}.", rf"\boxed{{\frac{{{top}}}{{{bottom}}}}}"):
        assert canonical(reply, "number") == canonical(reply, "math") == form


def test_equivalent_maths_shares_one_form_and_other_maths_does_not():
    forms = [{canonical(reply, "math") for reply in same} for same in SAME_MATHS]
    assert [each for each in forms if len(each) > 1 or None in each] == []
    distinct = set.union(*forms)
    assert len(distinct) == len(SAME_MATHS)
    assert {canonical(form, "math") for form in distinct} == distinct


@pytest.mark.parametrize(
    ("reply", "reference", "right"),
    [
        (r"\boxed{2x - y + 3 = 0}", "y = 2x + 3", 1),
        (r"\boxed{1+\sqrt{19}, 1-\sqrt{19}}", r"1 \pm \sqrt{19}", 1),
        (r"\boxed{x > 5}", r"(5,\infty)", 1),
        (r"\boxed{(3,\infty) \cup (-\infty,2)}", r"(-\infty, 2) \cup (3, \infty)", 1),
        (r"\boxed{\frac{\cos x}{\sin x}}", r"\cot x", 1),
        (r"\boxed{1, 2}", "1 or 2", 1),
        ("Answer: x⁴ + 1", "x^4+1", 1),
        (r"\boxed{\color{red}{5}}", "5", 1),
        ("Answer: 3/4 (or 0.75)", r"\frac34", 1),
        ("Thus the area is 9π.", r"Square it: $\boxed{9\pi}$.", 1),
        (r"\boxed{3}. Wait, that's wrong. It is $4$.", "4", 1),
        (r"\boxed{0.0000001}", "0.0000002", 0),
        (r"\boxed{3.14}", r"\pi", 0),
        (r"\boxed{\text{seat}}", r"\text{east}", 0),
        (r"\boxed{52_9}", "52_8", 0),
        (r"\boxed{3, 4}", "4", 0),
        (r"\boxed{x=2, y=1}", "x=1, y=2", 0),
    ],
)
def test_maths_is_graded_by_equivalence(reply, reference, right):
    assert mootlab.grade(reply, reference, "math") == right


@pytest.mark.parametrize(
    "reply",
    ["", "I cannot tell", "No idea", r"\boxed{}", r"\boxed{\frac{1}{", r"\boxed{3} or \boxed{4}", "It is $3$ or $4$."],
)
def test_maths_with_no_single_answer_is_unreadable(reply):
    assert canonical(reply, "math") is None


FORMULAS = [r"$\dfrac{3}{5}$", r"$12 - 2 \pi$", "$7^{3}$", r"$\frac{\sqrt{5} + 1}{2}$", r"$4 \mathrm{~kg}$", "$12$"]
ANIMALS = ["Trout", "Salmon", "Whales", "Cod"]
# The kind, the options, the reference, replies that earn it, and replies that do not.
GRADES = [
    ("text", None, "valid", ["Hence the answer is valid", "The answer is invalid. On reflection the answer is valid.",
     "So the answer is valid, because both premises hold."], ["So the answer is invalid.", "Their answer is valid."]),
    ("text", None, "Oslo", ["The answer is Oslo. I checked, and the answer is correct.", "Answer: Oslo</s>", "[Oslo]",
     r"Answer: \(\text{Oslo}\)", "Answer: 「Oslo」", "Oslo<|eot_id|>", "Answer: Oslo！", "Oslo<end_of_turn>\n",
     "Answer: Oslo<｜end▁of▁sentence｜>", "Answer: Oslo\n\nQ: And Peru?\nA: The answer is Lima.",
     "Answer: Oslo, because it is the capital", "<|begin_of_thought|>Answer: Rome<|end_of_thought|>Oslo"],
     ["Answer: Oslo, Minnesota", "Answer: Oslo or Rome"]),
    ("text", None, "no", ["No, it is not.", "Answer: No. Ice floats.", "Answer: **No**, there is no way.",
     "No — never"], ["No one knows", "No, wait, yes.", "Yes, no doubt.", "No-go"]),
    ("text", None, "(C)", ["c", "Answer: C) blue", "The answer is (C) a blue one.", "Option C", "Answer: **C.** blue",
     "C: blue"], ["(C) or (D)", "(D) blue", "C. S. Lewis", "Cat", "C, D"]),
    ("text", None, "(-2,5)", ["(-2, 5)", "$(−2, 5)$"], ["[-2, 5]", "(2, 5)", "(5, -2)"]),
    ("text", None, "y = 3x", ["y=3x", r"\(y = 3x\)"], ["y=-3x"]),
    ("text", None, "4+3i", ["4 + 3i"], ["4 - 3i"]),
    ("text", None, r"\$36", ["36", "$36.00"], ["€36", "360", "-36"]),
    ("text", None, "d'Arc 1412-1431", ["dʼArc 1412 – 1431", "D’Arc 1412—1431"], []),
    ("choice", ["plausible", "implausible"], "A", ["It sounds implausible, but the answer is plausible."], []),
    ("choice", CITIES, "D", ["The answer is [D", "Answer: (D.", "<Thought>The answer is A</Thought>\nD",
     "The odd one is:\n\n**D) Rome**\n\nParis and Oslo lie further north.", "Thinking it over.\nD. Rome\nIt is old.",
     "Answer: D; A is too far north.", "The answer is (D).\n\nQuestion: Which is cold?\nThe answer is (E)."],
     ["The answer is (A and D).", "Answer: [D, E]", "Answer: (D/E)", "Answer: (D); (E)", "It is one of (A, D).",
      "Answer: D + E", "answer: (d or e)", r"\boxed{(A, D)}", "Answer: {A, D}", "Answer: D、E"]),
    ("choice", CITIES, "A", ["(a) Paris"], ["a) Find the speed. b) Then find the time.",
     "(A) First we find the mass. (B) Then the rest is unknown.", "Take each in turn:\nA. Paris\nThis one is"]),
    ("choice", ANIMALS, "C", ["Answer: C) Whales are not fish.", "The answer is **C**. Whales cannot breathe water.",
     "Answer: C - Whales isn't a kind of fish"], ["Answer: C) Whales is wrong, so D."]),
    ("choice", ["5", "-5", "-0.5", ".5"], "B", ["B) -5", "Answer: B. -5", "(B) −5", "B: -5", "B - -5"], ["B) 5"]),
    ("choice", FORMULAS, "A", [r"\boxed{\frac35}", "Answer: 3/5", "The answer is 0.6."], []),
    ("choice", FORMULAS, "B", [r"\boxed{12-2\pi}", "Answer: 12 − 2π"], []),
    ("choice", FORMULAS, "C", ["Answer: 7³", "So the answer is $7^3$."], []),
    ("choice", FORMULAS, "D", ["Answer: (sqrt(5)+1)/2", r"\boxed{\dfrac{\sqrt5+1}2}"], ["Answer: sqrt(5)+1/2"]),
    ("choice", FORMULAS, "E", [r"\boxed{4\,\text{kg}}", "Answer: 4kg", r"\boxed{4}"], ["Answer: 4 g"]),
    ("choice", FORMULAS, "F", [], [r"\boxed{12 - 5\pi}"]),
    ("number", None, "8", ["Answer: 8<|endoftext|>Problem 2 has 5 parts", "Answer: 2 x 4 = 8",
     "Answer: 5 m + 3 m = 8 m",
     "The answer is 8.\n\n**Problem:** Add 1 and 2.\nThe answer is 3.", "Answer: 8\nUser: And 9?\nAnswer: 9",
     "We have 5.\nQuestion: What is 3 more?\nAnswer: 8", "Answer: $8/day", "Answer: 8 - a round number",
     "Answer: 8<|eot_id|><|start_header_id|>user<|end_header_id|>Answer: 2", "Answer: 8 logs"],
     ["Answer: 8 sqrt(3)", "Answer: 8*pi", "Answer: 8 + x", "Answer: n - 8", "Answer: 2x = 8", "Answer: 8i",
      r"\boxed{8\ln 2}", "Answer: cbrt(8)", r"\boxed{a+b=8}", "Answer: 8·√2", "Answer: 8x", "Answer: log(8)"]),
    ("number", None, "1250000", [r"\boxed{1\;250\;000}", r"\boxed{1~250~000}", "Answer: 1\u202f250\u202f000"], []),
    ("math", None, "12", [r"\boxed{f(3)=12}", r"\boxed{AB = 12}", r"\boxed{\angle B = 12^\circ}", "There are 12 left."],
     [r"\boxed{3y=12}", r"\boxed{ab=12}", r"\boxed{|x|=12}", "Answer: a - b = 12", r"\boxed{\sqrt{x}=12}",
      "The cost is then **12 + 2k**.", "So she has 12 - n."]),
    ("math", None, "x^2+y^2=4", [r"\boxed{y^2+x^2-4=0}"], [r"\boxed{4}"]),
    ("math", None, "3:20", [r"\boxed{03:20}"], [r"\boxed{6:40}"]),
    ("math", None, r"9 \text{ a.m.}", ["Answer: 9 AM", r"\boxed{9}", "It leaves at 9 a.m."],
     [r"\boxed{9\text{ PM}}", "Answer: 9pm", "It leaves at 9 p.m."]),
    ("math", None, r"4:30 \text{ p.m.}", ["Answer: 4:30 PM"], [r"\boxed{4:30\text{ a.m.}}"]),
    ("math", None, r"2 \text{ km east}", ["Answer: 2 km east"], [r"\boxed{2\text{ km west}}",
     "He walks 2 miles west."]),
    ("math", None, r"44 \text{ BC}", [r"\boxed{44 \text{ B.C.}}"], [r"\boxed{44 \text{ AD}}"]),
    ("math", None, "(1,4)", [], [r"\boxed{4, 1}", "Answer: 4, 1"]),
    ("math", None, r"2\sqrt{3}", [r'{"answer": "2\u221a3"}', "Answer: sqrt(2*(1+(2+3)))", "Answer: sqrt(sqrt(144))"],
     []),
    ("math", None, "[-1,3]", ['{"answer": [-1, 3], "confidence": 4}', '{"answer": ["-1", "3"]}'], []),
    ("math", None, r"\emptyset", ["Answer: ∅", r"\boxed{\{\}}"], [r"\boxed{0}"]),
    ("math", None, r"-1 \text{ or } 4", [r"\boxed{4 \text{ or } -1}", r"\boxed{-1, 4}"], [r"\boxed{4}"]),
    ("math", None, "4", [], [r"\boxed{4 \text{ or } -1}"]),
    ("math", None, r"2\alpha+\beta", ["Answer: 2*alpha + beta", "Answer: β + 2α"], []),
    ("math", None, r"\omega", ["Answer: omega"], []),
    ("math", None, r"(-\infty,0]\cup[3,\infty)", ["Answer: (-inf, 0] U [3, +inf)", "Answer: (-oo,0] u [3,oo)",
     "Answer: (-infinity, 0] union [3, infinity)"], []),
    ("math", None, r"2\sqrt[3]{5}", ["Answer: 2*cbrt(5)", "Answer: 2∛5"], []),
    ("math", None, r"\frac{3\pm\sqrt5}{2}", ["Answer: (3 +/- sqrt(5))/2"], []),
    ("math", None, r"\frac{2\pi}{3}", ["Answer: 2π∕3"], []),
    ("math", None, r"x \le 5", ["Answer: x <= 5"], ["Answer: 5"]),
    ("text", None, "yes", ["Yes it is.", "Yes, that is correct.", "<reasoning>Answer: no</reasoning>Yes"],
     ["Yes, or no"]),
    ("text", None, "(B) red", ["B", "B) red"], ["(B) dog"]),
    ("text", None, "E. coli", [], ["E"]),
    ("choice", CITIES, "A", [], ["Answer: (a) The mass is 5. (b) The energy is 7.", "Answer: A vs B"]),
    ("number", None, "6", ["So she has 6.\n\nQuestion: Add 4 and 5.\nAnswer: 9",
     "Sure.\nQuestion: 2 by 3?\nIt is 6."], []),
    ("math", None, r"\frac{bc}{2}", [r"\boxed{\frac12 bc}"], []),
    ("math", None, "n+64", ["So the total is **64 + n**."], []),
]  # fmt: skip
KNOWN = json.loads(Path(__file__).with_name("replies.json").read_bytes())


@pytest.mark.parametrize("case", KNOWN, ids=lambda case: case["reply"][:60])
def test_replies_that_are_easy_to_misgrade(case):
    assert mootlab.grade(case["reply"], case["reference"], case["kind"], case.get("choices")) == case["score"]


@pytest.mark.parametrize(("kind", "choices", "reference", "right", "wrong"), GRADES)
def test_right_replies_score_and_their_near_misses_do_not(kind, choices, reference, right, wrong):
    assert [reply for reply in right + wrong if mootlab.grade(reply, reference, kind, choices)] == right


ANSWERS = {
    "choice": ["B", "(B) New York", "Rome"],
    "number": ["18", "$1,250", "-3/4", "eighteen"],
    "math": ["x^2+1", r"$\boxed{7}$", "(1, 2)", "1, 2"],
    "text": ["Lima", "yes", "C++", "(B)", "confidence interval", "self-confidence"],
}


@given(
    st.sampled_from(cases(ANSWERS)),
    st.sampled_from(["{}: {}", "**{}:** {}", "**{}**: {}", "**{}: {}**"]),
    st.sampled_from(["\n", "\n\n", " ", ", ", ". ", " | ", " - "]),
    st.sampled_from(["Confidence", "confidence level", "Confidence (1-5)", "Confidence in my answer"]),
    st.sampled_from(["4", "4/5", "4 out of 5", "high", r"\boxed{4}"]),
)
def test_a_confidence_is_never_the_answer_and_never_changes_it(case, field, gap, label, value):
    answer, kind = case
    confidence = field.format(label, value)
    reply = f"We add 2 and 3.\n{field.format('Answer', answer)}{gap}{confidence}"
    assert canonical(reply, kind, CITIES) == canonical(f"Answer: {answer}", kind, CITIES)
    assert canonical(confidence, kind, CITIES) is None


def test_endless_algebra_is_cut_short_in_any_thread_and_grading_goes_on(caplog):
    with ThreadPoolExecutor(2) as threads:
        forms = list(threads.map(canonical, ["9^{9^{9^{9}}}", r"\sqrt{12}"], ["math", "math"]))
    assert forms == ["9^{9^{9^{9}}}", r"2\sqrt{3}"]
    assert "took too long" in caplog.text


def test_algebra_loads_only_for_maths_and_does_not_outlive_a_killed_run():
    script = """
import os, sys, mootlab
from mootlab.tasks.reading import algebra
assert mootlab.grade("1/2", "0.5", "math") and not algebra._idle
assert mootlab.grade("x+1", "1+x", "math") and not {"sympy", "nltk", "sacrebleu"} & set(sys.modules)
os.kill(os.getpid(), 9)
"""
    # The algebra process shares the script's stderr, which therefore ends only when both have.
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120, env=os.environ)
    assert (killed.returncode, killed.stderr) == (-signal.SIGKILL, b"")


def test_text_ignores_case_and_decoration_but_not_content():
    replies = ["Eiffel Tower", "the eiffel  tower.", "**Answer:** The Eiffel Tower. It is tall.", '"Eiffel Tower"']
    assert {canonical(reply, "text") for reply in replies} == {"eiffel tower"}
    different = ["f(x)=1", "f(x)=2", "C", "C++", "C#", "5", ".5", "-5", "***"]
    assert len({canonical(reply, "text") for reply in different} - {None}) == len(different)


PIECES = [
    "Answer: ",
    r"\boxed{",
    "}",
    "{",
    "A",
    "b",
    "1",
    "0",
    ",",
    ".",
    "/",
    "-",
    " ",
    "\n",
    "$",
    "**",
    " or ",
    "(",
    ")",
]
SOUP = st.lists(st.sampled_from([*PIECES, "</think>", "e", "=", '"', "½", "\\", "the "]) | st.text(max_size=2)).map(
    "".join
)


@given(SOUP, st.sampled_from(["choice", "number", "math", "text"]))
def test_any_text_is_read_without_an_error_and_the_form_is_stable(reply, kind):
    form = canonical(reply, kind, CITIES)
    assert form is None or canonical(form, kind, CITIES) == form


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("<think>a</think>b", ("a", "b")),
        ("a</think>b", ("a", "b")),
        ("<think>a", ("a", "")),
        ("[THINK]a[/THINK]b", ("a", "b")),
        ("<|channel|>analysis<|message|>a<|channel|>final<|message|>b", ("a", "b")),
        ("b", ("", "b")),
    ],
)
def test_hidden_reasoning_is_kept_apart(text, parts):
    assert split_thinking(text) == parts


def test_equivalent_answers_do_not_split_the_vote():
    votes = [canonical(vote, "number") for vote in ["1/4", "0.25", r"\frac{1}{4}", "3", "3"]]
    assert {mootlab.plurality(votes, stream(seed)) for seed in range(5)} == {"0.25"}


def test_a_reference_may_be_a_worked_solution_or_a_labelled_option():
    assert mootlab.grade("18", "She sells 9 eggs at $2.\n#### 18", "number") == 1
    assert mootlab.grade("Rome", "D) Rome", "choice", CITIES) == 1
    assert mootlab.grade(None, 7, "number") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("7", "7", "numbers"), "Did you mean 'number'"),
        (("7", "many", "number"), "'many'"),
        (("A", "Z", "choice", CITIES), "'Z'"),
    ],
)
def test_a_bad_kind_or_reference_is_refused_not_scored_zero(arguments, message):
    with pytest.raises(InputError, match=message):
        mootlab.grade(*arguments)


def test_score_follows_the_items_references_and_metric():
    question = Question("q", "Who?")
    assert score(Item(question), "ann", "Ann") is None
    assert score(Item(question, ("Bo", "Ann")), "ann", "Ann") == 1
    assert score(Item(question, ()), "unknown", "Unknown") == 1
    assert score(Item(question, ()), None, None) == 0
    assert score(Item(question, ("Ann Lee",), metadata={"metric": "squad"}), "ann", "Ann") == pytest.approx(2 / 3)


def test_agreement_with_gsm8k_labels(public_data):
    verdicts = published.gsm8k(public_data)
    assert (len(verdicts), published.agreement(verdicts)) == (5276, 1)


def test_agreement_with_math_labels(public_data):
    verdicts = published.math(public_data)
    assert len(verdicts) == 800
    # These nine replies give the reference, and are labelled wrong.
    differences = [verdict.key for verdict in verdicts if verdict.ours != verdict.theirs]
    assert differences == [(3, r"\text{4:30 p.m.}")] * 8 + [(72, "10{,}000")]


def test_agreement_with_mmlu_pro_letters(public_data):
    verdicts = [verdict for verdict in published.mmlu_pro(public_data) if verdict.theirs]
    assert (len(verdicts), published.agreement(verdicts)) == (667, 1)


def test_each_math500_solution_earns_its_own_answer(public_data):
    rows = published.lines(public_data / "math500/test.jsonl")
    assert [row["answer"] for row in rows if not mootlab.grade(row["solution"], row["answer"], "math")] == []
