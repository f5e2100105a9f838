import pytest
from django.contrib.auth.models import Permission


@pytest.fixture
def staff_client(client, user):
    """`user` as staff, with every right of jobferry's own but no superuser."""
    user.is_staff = True
    user.save()
    user.user_permissions.set(Permission.objects.filter(content_type__app_label="scheduler"))
    client.force_login(user)
    return client
