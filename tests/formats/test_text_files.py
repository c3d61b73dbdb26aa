"""The protobuf text form of both formats, as tools write it and as people save it."""

import re

import numpy as np
import pytest
from formats.files import X, adding, assert_refused, constant, load, node, placeholder, run
from google.protobuf import text_format
from onnx import numpy_helper

WEIGHTS = np.frombuffer(b"\"'\\?\n\r\t>#{}?\x00\xff\x80?", np.float32)
ONNX = text_format.MessageToString(adding(numpy_helper.from_array(WEIGHTS)))
TENSORFLOW = placeholder() + constant("w", WEIGHTS) + node("y", "Add", "x", "w")

SPELLINGS = {
    "as written": lambda text: text,
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR and comments": lambda text: text.replace("\n", " # a\r"),
    "comments": lambda text: "\n# proto-message: Graph, é\n" + text.replace("\n", ' # } " \n') + "# end",
    "one line": lambda text: text.replace("\n", "\t"),
    "colons and separators": lambda text: text.replace(" {", ": {").replace("}\n", "};\n"),
    "angle brackets": lambda text: re.sub(r"(?<=\s)\}", ">", text.replace(" {", " <")),
    "unknown fields": lambda text: text + 'later { list: [{ a: -inf }, < b: "}" >] kind: NEW }',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("text", [ONNX, TENSORFLOW], ids=["onnx", "tensorflow"])
def test_spellings(text, spelling):
    np.testing.assert_array_equal(run(SPELLINGS[spelling](text)), X + WEIGHTS)


def test_numbers_and_a_short_list_whose_last_value_repeats():
    values = "float_val: [1.5f, -2e1, .5, - inf] float_val: nan float_val: 7"
    tensor = f"tensor {{ dtype: 1 tensor_shape {{ dim {{ size: 0x8 }} }} {values} }}"
    y = run(node("w", "Const", value=tensor) + node("y", "Identity", "w"), {})
    np.testing.assert_array_equal(y, [1.5, -20, 0.5, -np.inf, np.nan, 7, 7, 7])


def test_escapes_in_names():
    model = load(placeholder() + node("\\x41\\102\" 'c' \"é\\u00e9\\u20ac\\U0001f600", "Neg", "x"))
    assert model.outputs[0].name == "ABcéé€😀"


def test_element_types_by_name_as_old_onnx_wrote_them():
    np.testing.assert_array_equal(run(ONNX.replace("_type: 1", "_type: FLOAT")), X + WEIGHTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node {\n name: "x\n}', "line 2: expected a closing quote"),
        ("node {\n\n name: x }", 'line 3: expected a quoted string for "name"'),
        ('node { name "x" }', "expected a colon after name"),
        ('node { name: "\\q" }', "valid escape"),
        ('node { name: "x" >', "closing bracket"),
        ('node { name: "x"', "but the file ends"),
        ("node { attr { value { f: 1,5 } } }", "expected a colon"),
        ("node { attr { value { f: one } } }", 'a number for "f", not one'),
        ("node { attr { value { b: maybe } } }", "true or false"),
        ("versions { producer: 3000000000 }", 'an integer that fits "producer"'),
        ("ir_version: 1.5", "an integer"),
    ],
)
def test_mistakes_name_the_line(text, message):
    assert_refused(text, message)
