"""What the commands that go to a resource share."""

from django.core.management import CommandError, CommandParser

from scheduler.management.base import SiteCommand
from scheduler.models import Resource
from scheduler.problems import unknown


class ResourceCommand(SiteCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="RESOURCE")

    def resource_named(self, name: str) -> Resource:
        resource = Resource.objects.filter(name__iexact=name).first()
        if resource is None:
            names = Resource.objects.values_list("name", flat=True)
            raise CommandError(unknown("resource", name, names))
        if not resource.driven_here:
            raise CommandError(f"The host {resource.host} drives {resource}. Run this there.")
        return resource
