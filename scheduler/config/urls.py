from django.contrib import admin
from django.urls import include, path

from scheduler.api.health import healthz

urlpatterns = [
    path("healthz", healthz),
    path("api/v1/", include("scheduler.api.urls")),
    path("admin/", admin.site.urls),
    path("", include("scheduler.web.urls")),
]
