"""Settings come from the environment. docs/admin.md lists the variables."""

import os
import socket
from pathlib import Path

import django_stubs_ext
import environ

from scheduler.config.data import data_folder, secret_key

django_stubs_ext.monkeypatch()
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the estimator's matrices are small; no task inherits it
env = environ.Env()
PACKAGE = Path(__file__).resolve().parent.parent

DATA = data_folder(env.str("JOBFERRY_DATA", default=""), checkout=PACKAGE.parent)
SECRET_KEY = secret_key(DATA)
DEBUG = False
HOST_NAME = env.str("JOBFERRY_HOST_NAME", default=socket.gethostname())
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *env.list("JOBFERRY_ALLOWED_HOSTS", default=[])]
URL_INPUT_NETWORKS = env.list("JOBFERRY_URL_INPUT_NETWORKS", default=[])

MOST_FILE_BYTES = 50 << 30
MOST_TASKS_IN_REQUEST = 50_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 << 20
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
FILE_UPLOAD_TEMP_DIR = DATA / "tmp"

_url = env.str("DATABASE_URL", default="")
_database = env.db_url_config(_url) if _url else {}
if _database.get("ENGINE", "sqlite3").endswith("sqlite3"):
    _database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": _database.get("NAME", DATA / "jobferry.sqlite3"),
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
        "TEST": {"NAME": DATA / "test.sqlite3"},
    }
    SECRET_FOLDERS = [str(DATA), str(Path(_database["NAME"]).resolve().parent)]
else:
    SECRET_FOLDERS = [str(DATA)]
DATABASES = {"default": {**_database, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "scheduler",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "bootstrap",
    "django_htmx",
    "django_q",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "scheduler.api.limits.body_limit",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
ROOT_URLCONF = "scheduler.config.urls"
WSGI_APPLICATION = "scheduler.config.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PACKAGE.parent / "templates"] if (PACKAGE.parent / "manage.py").exists() else [],
        "APP_DIRS": True,  # the wheel ships them inside `scheduler`
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATIC_ROOT = DATA / "static"
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "scheduler.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword")
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "login"
TIME_ZONE = env.str("JOBFERRY_TIME_ZONE", default="UTC")
USE_I18N = False
TEST_RUNNER = "tests.environment.Pytest"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "scheduler.api.authentication.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["scheduler.api.limits.BoundedJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "scheduler.api.limits.AlwaysJSON",
    "DEFAULT_PAGINATION_CLASS": "scheduler.api.paging.Pages",
    "EXCEPTION_HANDLER": "drf_standardized_errors.handler.exception_handler",
}
DRF_STANDARDIZED_ERRORS = {"EXCEPTION_HANDLER_CLASS": "scheduler.api.errors.Handler"}

Q_CLUSTER = {
    "name": "jobferry",
    "broker_class": "scheduler.cycle.broker.PassBroker",
    "workers": max(env.int("JOBFERRY_WORKERS", default=5), 4),
    "save_limit": -1,
    "recycle": 0,
    "scheduler": False,
    "guard_cycle": 1,
    # Passes set no time-out and hold leases; django-q only asks that these two be in order.
    "timeout": 3600,
    "retry": 7200,
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
