from django.contrib.auth.views import LogoutView
from django.urls import path

from scheduler.web import accounts, packages, submit, task, task_list

urlpatterns = [
    path("", task_list.index, name="tasks"),
    path("tasks/<int:pk>/", task.detail, name="task"),
    path("tasks/<int:pk>/<slug:verb>/", task.change, name="change_task"),
    path("packages/", packages.index, name="packages"),
    path("packages/<name>/", submit.form, name="submit"),
    path("packages/<name>/sample/", submit.sample, name="submit_sample"),
    path("sign-in/", accounts.SignIn.as_view(), name="login"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("first-admin/<key>/", accounts.create_first_admin, name="first_admin"),
]
