from django.http import HttpResponse
from django.urls import path

urlpatterns = [path("first-admin/<key>/", lambda request, key: HttpResponse(), name="first_admin")]
