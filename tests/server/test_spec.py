"""Requests made up from the OpenAPI description. KINREC_FUZZ_EXAMPLES makes the run longer."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
EXAMPLES = int(os.environ.get("KINREC_FUZZ_EXAMPLES", 40))
# Made-up ids are never known ones, which alone reach a model's kernels.
KNOWN = {"user": "C001", "item": "COF-01", "users": ["C001", "C002"]}


@pytest.mark.parametrize("model", ["shop", "rating"])
def test_no_request_gets_a_server_error(client, model):
    http = client(model)
    schema = schemathesis.openapi.from_dict(http.get("/openapi.json").json())
    schema.app = http.app
    cases = [
        operation.ok().as_strategy(generation_mode=mode)
        for operation in schema.get_all_operations()
        for mode in schemathesis.GenerationMode
        if operation.ok().method == "post" or mode.is_positive
    ]
    statuses = set()

    @settings(
        max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
    )
    @given(st.one_of(cases), st.booleans())
    def check(case, use_known_ids):
        if use_known_ids and isinstance(case.body, dict):
            case.body |= {name: KNOWN[name] for name in KNOWN.keys() & case.body.keys()}
        response = case.call(base_url="http://127.0.0.1")
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    check()
    assert {200, 422} <= statuses
