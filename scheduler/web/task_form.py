"""The submit form of a package. A field is named as a refusal would name it."""

import secrets
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from scheduler.actions.submit import Submission
from scheduler.catalog.package import Package, Slot
from scheduler.models import File, Priority
from scheduler.problems import Problem
from scheduler.web import cluster_options, uploads
from scheduler.web.bootstrap import BootstrapField
from scheduler.web.parameters import TextField, code_area, field_for

OPTIONS = ("name", "cores", "nodes", "memory_mb", "wall_time", "resource", "priority", "project")
SLOT_PARTS = ("source", "kept", "text", "name")


def new_key() -> str:
    """It marks one showing of a form, so that sending that twice submits once."""
    return secrets.token_urlsafe(16)


def _select(label: str, choices: Iterable[tuple[str, str]], **options: Any) -> forms.CharField:
    """The submission judges the choice, so one that has gone meanwhile gets its usual refusal."""
    widget = forms.Select(choices=list(choices))
    return forms.CharField(label=label, required=False, widget=widget, **options)


class _Upload(forms.FileInput):
    allow_multiple_selected = True

    def __init__(self, multiple: bool) -> None:
        super().__init__({"multiple": multiple})


class TaskForm(forms.Form):
    bound_field_class = BootstrapField

    key = forms.CharField(required=False, initial=new_key, widget=forms.HiddenInput)
    name = forms.CharField(required=False, help_text="To know it by in your list.")
    cores = forms.IntegerField(required=False, help_text="Empty: jobferry picks.")
    memory_mb = forms.IntegerField(
        label="Memory (MB)", required=False, help_text="Empty: what the input or package asks for."
    )
    wall_time = forms.FloatField(
        label="Wall time (minutes)", required=False, help_text="It is stopped after this long."
    )

    def __init__(
        self,
        spec: Package,
        submission: Submission,
        data: QueryDict | None = None,
        sent: "MultiValueDict[str, UploadedFile[bytes]] | None" = None,
    ) -> None:
        self.posted = QueryDict(mutable=True) if data is None else data.copy()
        super().__init__(None if data is None else self.posted)
        self.spec, self.user, self.sent = spec, submission.user, sent or MultiValueDict()
        self.held: dict[str, list[File]] = {}
        if spec.methods:
            self._add_method()
        for name, schema in spec.params.items():
            self.fields[f"params.{name}"] = field_for(name, schema)
        for name, slot in spec.inputs.items():
            self._add_slot(name, slot)
        more = "Files that an input names, such as a basis set. They land beside it."
        self._add_upload("files", "Extra files", more, multiple=True)
        self._add_options(submission)
        self.fields.update(cluster_options.fields_for(spec.name, submission))

    def _add_method(self) -> None:
        spec = self.spec
        choices = [("", "No particular method")] if spec.steps and not spec.default_method else []
        for name, method in spec.methods.items():
            choices.append((name, f"{name}: {method.description}" if method.description else name))
        self.fields["method"] = _select("Method", choices, initial=spec.default_method)

    def _add_slot(self, name: str, slot: Slot) -> None:
        field = f"inputs.{name}"
        self._add_upload(field, name, slot.description, multiple=False)
        sources = [("upload", "Upload"), ("text", "Paste text")]
        sources += [("sample", "Use the sample")] if slot.sample else []
        self.fields[f"{field}:source"] = forms.ChoiceField(
            choices=sources, initial="upload", required=False, widget=forms.RadioSelect
        )
        self.fields[f"{field}:text"] = TextField(label="Text", required=False, widget=code_area(9))
        # Programs often tell a file's format by its suffix.
        suffix = PurePosixPath(slot.sample.name).suffix if slot.sample else ".txt"
        self.fields[f"{field}:name"] = forms.CharField(
            label="File name", required=False, initial=slot.rename or name + suffix
        )

    def _add_upload(self, field: str, label: str, help_text: str, multiple: bool) -> None:
        new = uploads.store(self.user, self.sent.getlist(field))
        names = {file.name for file in new}
        earlier = uploads.kept(self.user, self.posted.getlist(f"{field}:kept"))
        held = [file for file in earlier if file.name not in names] + new
        self.held[field] = held = held if multiple else held[-1:]
        self.posted.setlist(f"{field}:kept", [str(file.pk) for file in held])
        self.fields[field] = forms.Field(
            label=label, help_text=help_text, required=False, widget=_Upload(multiple)
        )
        self.fields[f"{field}:kept"] = forms.MultipleChoiceField(
            choices=[(file.pk, file.name) for file in held],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    def _add_options(self, submission: Submission) -> None:
        limits = submission.site.limits
        rows = (*limits.get(self.spec.name.lower(), ()), *limits.get("", ()))
        if self.spec.parallel != "threads" and any(row.max_nodes > 1 for row in rows):
            self.fields["nodes"] = forms.IntegerField(
                label="Number of nodes",
                required=False,
                help_text="The cores are spread over them. Empty: jobferry picks.",
            )
        resources = [(each.name, each.name) for each in submission.site.resources]
        self.fields["resource"] = _select("Resource", [("", "The best one"), *resources])
        self.fields["priority"] = _select("Priority", Priority.choices, initial=Priority.NORMAL)
        if projects := [(name, name) for name in sorted(submission.projects)]:
            shared = "Its members can see the task, and cancel it."
            self.fields["project"] = _select("Project", [("", "None"), *projects], help_text=shared)

    def settings(self) -> list[forms.BoundField]:
        return [each for each in self if each.name == "method" or each.name.startswith("params.")]

    def slots(self) -> list[dict[str, Any]]:
        return [
            {part: self[f"inputs.{name}:{part}"] for part in SLOT_PARTS}
            | {"slot": slot, "upload": self[f"inputs.{name}"]}
            for name, slot in self.spec.inputs.items()
        ]

    def extra_files(self) -> dict[str, forms.BoundField]:
        return {"upload": self["files"], "kept": self["files:kept"]}

    def options(self) -> list[forms.BoundField]:
        return [self[name] for name in OPTIONS if name in self.fields]

    def on_a_cluster(self) -> list[forms.BoundField]:
        return [each for each in self if each.name.startswith(cluster_options.PREFIX)]

    def options_open(self) -> bool:
        fields = [*self.options(), *self.on_a_cluster()]
        changed = (each.errors or (each.data and each.data != each.initial) for each in fields)
        return self.is_bound and any(changed)

    def clean_wall_time(self) -> float | None:
        minutes: float | None = self.cleaned_data["wall_time"]
        return minutes and minutes * 60

    def task(self) -> dict[str, Any]:
        """The task as REST would get it."""
        typed = self.cleaned_data
        params = {name: typed[f"params.{name}"] for name in self.spec.params}
        inputs = {name: self._source(name, slot) for name, slot in self.spec.inputs.items()}
        return {
            "package": self.spec.name,
            **{name: typed[name] for name in ("method", *OPTIONS) if typed.get(name, "") != ""},
            "options": cluster_options.chosen(typed),
            "params": {name: value for name, value in params.items() if value is not None},
            "inputs": {name: source for name, source in inputs.items() if source},
            "files": [{"file": file.pk} for file in self.held["files"]],
        }

    def _source(self, name: str, slot: Slot) -> dict[str, Any] | None:
        field, typed = f"inputs.{name}", self.cleaned_data
        if typed[f"{field}:source"] == "sample" and slot.sample:
            return slot.sample.model_dump()
        if typed[f"{field}:source"] == "text":
            file_name = typed[f"{field}:name"] or self.fields[f"{field}:name"].initial
            text = typed[f"{field}:text"]
            return {"name": file_name, "text": text} if text else None
        return next(({"file": file.pk} for file in self.held[field]), None)

    def content(self) -> list[Any]:
        """What was sent, by checksum: the same upload gets a new id each time."""
        typed = {k: v for k, v in self.posted.lists() if k in self.fields and k[-5:] != ":kept"}
        held = {field: [(f.name, f.sha256) for f in files] for field, files in self.held.items()}
        return [self.spec.name, typed, held]

    def mark(self, problems: Iterable[Problem]) -> None:
        """Put each problem on its field, or else above the form."""
        for problem in problems:
            owners = [name for name in self.fields if f"{problem.field}.".startswith(f"{name}.")]
            self.add_error(max(owners, key=len, default=None), problem.message)
