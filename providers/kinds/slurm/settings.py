"""What only Slurm needs to be told."""

import re
from typing import Self

from pydantic import Field, model_validator

from providers.batch.settings import BatchSettings, Template, Word

# With any of these a job would run twice, or could not be found or followed.
RESERVED = re.compile(
    r"(?:^|\s)(--(?:array|clusters?|error|job-name|output|quiet|requeue|test-only|wait|wrap)"
    r"(?![\w-])|-[aeJMoQW])"
)


class SlurmSettings(BatchSettings):
    cluster: Word = Field("", description="The name for --clusters, at a site that needs one.")

    @model_validator(mode="after")
    def _leave_our_options_alone(self) -> Self:
        templates: list[Template] = [self, *self.templates.values()]
        for template in templates:
            for directive in template.directives:
                if option := RESERVED.search(re.sub(r"\"[^\"]*\"|'[^']*'", "", directive)):
                    elsewhere = option[1].startswith(("--cluster", "-M"))
                    cure = "use the setting `cluster`" if elsewhere else "remove it"
                    raise ValueError(f"jobs with {option[1]} could not be followed: {cure}")
        return self
