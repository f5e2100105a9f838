import re

import pytest
from pydantic import ValidationError

from scheduler.catalog.package import Package
from scheduler.problems import Refused


def package(**fields):
    return Package.model_validate({"name": "p", "command": ["true"], **fields})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": None}, "Give a `command`"),
        ({"command": "ls -l"}, "one entry for each argument"),
        ({"commands": [["ls"]]}, "not both"),
        ({"command": ["{{ corse }}"]}, "cores"),
        ({"command": ["{{ params.x }}"]}, "'x'"),
        ({"command": ["{{ item }}"]}, "'item'"),
        ({"command": ["{{ oops"]}, "not a valid template"),
        ({"env": {"A": "{{ granted }}"}}, "'granted'"),
        ({"default_method": "x"}, "not in `methods`"),
        ({"params": {"n": {"type": "whole"}}}, "Not a JSON Schema"),
        ({"params": {"n": {"type": "integer", "default": "x"}}}, "default does not fit"),
        ({"params": {"n": {"$ref": "other.json"}}}, "references are not followed"),
        ({"results": {"e": {"pattern": "("}}}, "not a valid regular expression"),
        ({"results": {"e": {"pattern": "x", "column": "E"}}}, "(?P<row>"),
        ({"results": {"e": {"pattern": "x", "file": "{{ cores }}"}}}, "'cores'"),
        ({"features": {"n": {"input": "x", "pattern": "x"}}}, "no input"),
        ({"max_cores": "atoms"}, "'atoms'"),
        ({"bad_inputs": [{"when": "inputs.x", "reason": "No"}]}, "'x'"),
        ({"files": {"../x": ""}}, "stays in the task's folder"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_faulty_definition_is_refused_with_the_cause(fields, message):
    with pytest.raises(ValidationError, match=re.escape(message)):
        package(**fields)


def test_a_method_has_its_own_commands_or_those_of_the_package():
    spec = package(methods={"own": {"command": ["false"]}, "plain": None})
    assert [spec.steps_for(m)[0].command[0].args for m in spec.methods] == [["false"], ["true"]]


PARAMS = {"n": {"type": "integer"}, "mode": {"enum": ["a", "b"], "default": "a"}}


def test_parameters_get_their_defaults_and_whole_numbers_stay_whole():
    assert repr(package(params=PARAMS).parameters.complete({"n": 2.0})) == "{'n': 2, 'mode': 'a'}"


@pytest.mark.parametrize(
    ("given", "message"),
    [({}, "n is required"), ({"n": "x"}, "integer"), ({"n": 1, "mod": "a"}, "mode")],
)
def test_a_missing_wrong_or_unknown_parameter_is_refused(given, message):
    with pytest.raises(Refused, match=message):
        package(params=PARAMS).parameters.complete(given)
