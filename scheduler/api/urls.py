from django.urls import path, re_path
from rest_framework.routers import SimpleRouter

from scheduler.actions.catalog import SECTIONS
from scheduler.api import events, files, jobs, me, refusals, tasks, workflows
from scheduler.api.catalog import Entries
from scheduler.api.resources import Nodes, Resources

_VIEWS = {"resources": Resources, "nodes": Nodes}
_RELATED = {
    "resources": ("nodes",),
    "nodes": ("resource",),
    "downtimes": ("resource",),
    "installations": ("package", "resource"),
    "launch_rules": ("resource",),
    "fair_shares": ("user", "group"),
}

router = SimpleRouter()
for section, kind in SECTIONS.items():
    own = {"kind": kind, "related": _RELATED.get(section, ())}
    view = type(kind.__name__, (_VIEWS.get(section, Entries),), own)
    router.register(section.replace("_", "-"), view, section)

app_name = "api"
urlpatterns = [
    path("tasks/", tasks.TaskList.as_view(), name="tasks"),
    path("tasks/<int:pk>/", tasks.detail, name="task"),
    path("tasks/<int:pk>/stdout", files.log, {"name": "stdout"}, name="stdout"),
    path("tasks/<int:pk>/stderr", files.log, {"name": "stderr"}, name="stderr"),
    re_path(r"^tasks/(?P<pk>[0-9]{1,18})/(?P<name>stdout|stderr)/$", files.log),
    path("tasks/<int:pk>/files/", files.listing, name="outputs"),
    path("tasks/<int:pk>/files/<path:path>", files.output, name="output"),
    path("tasks/<int:pk>/files.zip", files.zipped, name="zip"),
    path("tasks/<int:pk>/why/", tasks.explanation, name="why"),
    path("tasks/<int:pk>/<slug:verb>/", tasks.change, name="change"),
    path("workflows/", workflows.WorkflowList.as_view(), name="workflows"),
    path("workflows/<int:pk>/", workflows.detail, name="workflow"),
    path("workflows/<int:pk>/results/", workflows.results),
    re_path(
        r"^workflows/(?P<pk>[0-9]{1,18})/results\.(?P<form>json|csv|xlsx)$",
        workflows.results,
        name="results",
    ),
    path("workflows/<int:pk>/files.zip", workflows.files, name="workflow_zip"),
    path("workflows/<int:pk>/<slug:verb>/", workflows.change, name="change_workflow"),
    path("me/", me.detail, name="me"),
    path("files/", files.upload, name="files"),
    path("files/known/", files.known, name="known_files"),
    path("files/<int:pk>/", files.detail, name="file"),
    path("files/<int:pk>/content", files.detail, {"content": True}, name="content"),
    path("jobs/", jobs.listing, name="jobs"),
    path("jobs/<int:pk>/", jobs.detail, name="job"),
    path("jobs/<int:pk>/<slug:verb>/", jobs.change, name="change_job"),
    path("quotes/", tasks.quotes, name="quotes"),
    path("events/", events.feed, name="events"),
    *router.urls,
    re_path("", refusals.no_such_route),
]
