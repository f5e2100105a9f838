"""A resource's SSH settings, as fields of their own."""

import json
from typing import Any

from django import forms

from providers.transports.ssh import SshSettings
from scheduler.admin.fields import CatalogForm, LinesField
from scheduler.catalog import documents
from scheduler.problems import Refused, parse, within


def _help(name: str, more: str = "") -> str:
    return f"{SshSettings.model_fields[name].description} {more}".strip()


def _text(name: str, label: str, more: str = "") -> forms.CharField:
    widget = forms.TextInput({"class": "vTextField", "spellcheck": "false"})
    return forms.CharField(label=label, required=False, help_text=_help(name, more), widget=widget)


def _line(hop: dict[str, Any]) -> str:
    if hop.get("key_file") or hop.get("host_key"):
        return json.dumps(hop)
    host = f"[{hop['host']}]" if ":" in hop["host"] else hop["host"]
    user, port = hop.get("user"), hop.get("port", 22)
    return (f"{user}@{host}" if user else host) + ("" if port == 22 else f":{port}")


class SshForm(CatalogForm):
    ssh_host = _text("host", "Host", "Empty: the resource is this machine.")
    ssh_user = _text("user", "User")
    ssh_port = forms.IntegerField(label="Port", required=False, help_text="Empty: 22.")
    ssh_second_factor = forms.BooleanField(
        label="Second factor", required=False, help_text=_help("second_factor")
    )
    ssh_key_file = _text("key_file", "Key file")
    ssh_host_key = _text("host_key", "Host key")
    ssh_known_hosts_file = _text("known_hosts_file", "Known hosts file")
    ssh_jump = LinesField(
        rows=2,
        label="Jump hosts",
        help_text=_help(
            "jump",
            f"{LinesField.how} One with keys of its own is "
            "{host: NAME, user: NAME, key_file: PATH, host_key: LINE}.",
        ),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = self.instance.ssh
        typed = stored | {"jump": [_line(hop) for hop in stored.get("jump", ())]}
        self.initial = {**self.initial, **{f"ssh_{name}": typed[name] for name in typed}}

    def clean(self) -> None:
        super().clean()
        if not set(SSH_FIELDS).intersection(self.changed_data):
            return
        typed = {name.removeprefix("ssh_"): self.cleaned_data.get(name) for name in SSH_FIELDS}
        given = {k: v for k, v in typed.items() if v or (k == "port" and v is not None)}
        try:
            if "jump" in given:
                with within("jump"):
                    given["jump"] = [documents.load(h) if h[0] == "{" else h for h in given["jump"]]
            if given:  # the model would find the same faults, but could not name their fields
                parse(SshSettings, given)
        except Refused as refused:
            for problem in refused.problems:
                self.add_error(f"ssh_{problem.field.partition('.')[0]}", problem.message)
        self.instance.ssh = given


SSH_FIELDS = tuple(SshForm.declared_fields)
