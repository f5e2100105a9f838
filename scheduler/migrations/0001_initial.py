import uuid

import django.contrib.auth.models
import django.contrib.auth.validators
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import scheduler.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=60)),
                ("resource_name", models.CharField(max_length=100)),
                ("version", models.CharField(blank=True, max_length=100)),
                ("cores", models.PositiveIntegerField()),
                (
                    "launch",
                    models.JSONField(
                        help_text="Its exact commands, environment and input checksums."
                    ),
                ),
                ("lane_id", models.BigIntegerField()),
                (
                    "ahead_seconds",
                    models.FloatField(help_text="Set while it waits ahead of time.", null=True),
                ),
                (
                    "estimate",
                    models.JSONField(help_text="What the planner expects of it.", null=True),
                ),
                (
                    "phase",
                    models.CharField(
                        choices=[
                            ("planned", "Planned"),
                            ("running", "Running"),
                            ("collecting", "Collecting"),
                            ("closed", "Closed"),
                        ],
                        default="planned",
                        max_length=10,
                    ),
                ),
                (
                    "inputs_due",
                    models.BooleanField(default=False, help_text="They have yet to be sent."),
                ),
                (
                    "stop",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("withdraw", "Withdraw"),
                            ("cancel", "Cancel"),
                            ("preempt", "Preempt"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "journal",
                    models.CharField(
                        blank=True, help_text="Stored before it is sent.", max_length=32
                    ),
                ),
                ("record", models.JSONField(default=dict, help_text="The runner's exit record.")),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("wall_time", "Wall Time"),
                            ("out_of_memory", "Out Of Memory"),
                            ("preempted", "Preempted"),
                            ("node_failure", "Node Failure"),
                            ("held", "Held"),
                            ("lost", "Lost"),
                            ("withdrawn", "Withdrawn"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=20,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(null=True)),
                ("missing_since", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Definition",
            fields=[
                ("digest", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("body", scheduler.models.fields.ExactJSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("resource_name", models.CharField(max_length=100)),
                (
                    "native_id",
                    models.CharField(blank=True, max_length=255, verbose_name="id there"),
                ),
                ("name", models.CharField(blank=True, max_length=255)),
                ("owner", models.CharField(blank=True, max_length=255)),
                ("ours", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Planned"),
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("unknown", "Unknown"),
                            ("ended", "Ended"),
                        ],
                        default="planned",
                        max_length=10,
                    ),
                ),
                (
                    "raw_state",
                    models.CharField(blank=True, max_length=255, verbose_name="state there"),
                ),
                (
                    "fate",
                    models.CharField(
                        blank=True, help_text="How it ended, or has to.", max_length=20
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("queue", models.CharField(blank=True, max_length=255)),
                ("cores", models.PositiveIntegerField(default=0)),
                ("nodes", models.JSONField(default=list)),
                ("wall_time", models.FloatField(null=True)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "closed_at",
                    models.DateTimeField(help_text="When we knew that it was over.", null=True),
                ),
                ("request", models.JSONField(default=dict)),
                ("size", models.JSONField(default=dict, help_text="What its runner may hand out.")),
                ("script", models.TextField(blank=True, help_text="Stored before it is sent.")),
                (
                    "needs_seconds",
                    models.FloatField(default=0, help_text="The time clear of downtime."),
                ),
                (
                    "spread",
                    models.BooleanField(
                        default=False, help_text="The batch system starts its ranks."
                    ),
                ),
                (
                    "pool",
                    models.CharField(
                        blank=True, help_text="Like pilots have the same.", max_length=32
                    ),
                ),
                ("lane_id", models.BigIntegerField(null=True)),
                (
                    "kept",
                    models.BooleanField(
                        default=False, help_text="A pilot that makes up the minimum."
                    ),
                ),
                (
                    "closing",
                    models.BooleanField(default=False, help_text="A pilot that takes no more."),
                ),
                ("sent_at", models.DateTimeField(null=True)),
                ("running_since", models.DateTimeField(null=True)),
                ("missing_since", models.DateTimeField(null=True)),
                (
                    "stop_at",
                    models.DateTimeField(help_text="When we resolved to end it.", null=True),
                ),
                ("cancelled_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Reckoning",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_measurement", models.BigIntegerField(default=0)),
                ("pace", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Seed",
            fields=[
                ("key", models.CharField(max_length=300, primary_key=True, serialize=False)),
                (
                    "digest",
                    models.CharField(
                        blank=True, help_text="Of it as shipped and as stored.", max_length=64
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                (
                    "first_name",
                    models.CharField(blank=True, max_length=150, verbose_name="first name"),
                ),
                (
                    "last_name",
                    models.CharField(blank=True, max_length=150, verbose_name="last name"),
                ),
                (
                    "email",
                    models.EmailField(blank=True, max_length=254, verbose_name="email address"),
                ),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="date joined"
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="Allocation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", models.CharField(max_length=100)),
                ("cores", models.PositiveIntegerField()),
                (
                    "held_cores",
                    models.PositiveIntegerField(
                        help_text="All of the node's, for an exclusive task."
                    ),
                ),
                ("memory_mb", models.PositiveBigIntegerField(verbose_name="memory (MB)")),
                ("gpus", models.PositiveIntegerField(verbose_name="GPUs")),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="allocations",
                        to="scheduler.attempt",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.TextField(help_text="For an output, its path in the attempt's folder."),
                ),
                ("size", models.PositiveBigIntegerField()),
                ("sha256", models.CharField(max_length=64)),
                (
                    "form",
                    models.CharField(
                        choices=[
                            ("binary", "Binary"),
                            ("text", "Text"),
                            ("windows_text", "Windows Text"),
                        ],
                        max_length=12,
                    ),
                ),
                ("data", models.BinaryField(null=True)),
                (
                    "attempt",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="scheduler.attempt",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=255)),
                ("fingerprint", models.CharField(max_length=64)),
                ("answer", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="job",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="attempts",
                to="scheduler.job",
            ),
        ),
        migrations.CreateModel(
            name="Lane",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32, unique=True)),
                (
                    "priority",
                    models.CharField(
                        choices=[
                            ("low", "Low"),
                            ("normal", "Normal"),
                            ("high", "High"),
                            ("urgent", "Urgent"),
                        ],
                        max_length=10,
                    ),
                ),
                ("demand", models.JSONField()),
                (
                    "tested_facts",
                    models.JSONField(help_text="What launch rules tested when it was formed."),
                ),
                ("reason_code", models.CharField(blank=True, max_length=40)),
                ("reason", models.TextField(blank=True)),
                (
                    "kin",
                    models.CharField(
                        db_index=True, help_text="Its key, whatever their size.", max_length=32
                    ),
                ),
                (
                    "estimate",
                    models.JSONField(
                        help_text="Of one of its tasks, on its least cores.", null=True
                    ),
                ),
                (
                    "after_seconds",
                    models.FloatField(default=0, help_text="Of the steps that wait for its tasks."),
                ),
                ("served_at", models.DateTimeField(null=True)),
                ("recent_seconds", models.FloatField(null=True)),
                ("recent_at", models.DateTimeField(null=True)),
                (
                    "packable",
                    models.BooleanField(
                        default=True, help_text="Off once a pilot for it has failed."
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Package",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.+-]*\\Z",
                                "Use letters, digits and _ . + -, starting with a letter or a digit.",
                            )
                        ],
                    ),
                ),
                ("definition", scheduler.models.fields.ExactJSONField()),
                (
                    "seats",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="The most tasks at one time, over all resources. Empty: any number.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(1000000)],
                        verbose_name="licence seats",
                    ),
                ),
            ],
            options={
                "ordering": [django.db.models.functions.text.Lower("name")],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="one_package_for_each_name",
                        violation_error_message="A package with this name exists.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Fit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "stamp",
                    models.CharField(
                        help_text="Changes with what it was fitted on.", max_length=32
                    ),
                ),
                ("last_sample", models.BigIntegerField()),
                ("runs", models.PositiveIntegerField()),
                ("method", models.CharField(blank=True, max_length=300)),
                (
                    "problem",
                    models.TextField(
                        blank=True, help_text="What it had to leave out, or fall back on."
                    ),
                ),
                ("learned", models.TextField(editable=False)),
                ("took", models.FloatField(help_text="The seconds that fitting took.")),
                ("at", models.DateTimeField()),
                (
                    "package",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fit",
                        to="scheduler.package",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PackLimit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "package",
                    models.CharField(
                        blank=True,
                        default="",
                        help_text="Empty: the default.",
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.+-]*\\Z",
                                "Use letters, digits and _ . + -, starting with a letter or a digit.",
                            )
                        ],
                    ),
                ),
                (
                    "software",
                    scheduler.models.fields.SoftwareField(
                        blank=True,
                        default="",
                        help_text="It fits nodes that have all of this.",
                        max_length=500,
                    ),
                ),
                (
                    "max_cores",
                    models.PositiveIntegerField(
                        help_text="The task's total. 0 forbids the node.",
                        validators=[django.core.validators.MaxValueValidator(1000000)],
                    ),
                ),
                (
                    "max_nodes",
                    models.PositiveIntegerField(
                        default=1, validators=[django.core.validators.MaxValueValidator(1000000)]
                    ),
                ),
            ],
            options={
                "ordering": [django.db.models.functions.text.Lower("package"), "software"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("package"),
                        models.F("software"),
                        name="one_limit_for_each_software",
                        violation_error_message="This package has a limit for this software.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Resource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.+-]*\\Z",
                                "Use letters, digits and _ . + -, starting with a letter or a digit.",
                            )
                        ],
                    ),
                ),
                ("provider", models.CharField(default="direct", max_length=50)),
                ("description", models.CharField(blank=True, max_length=300)),
                (
                    "enabled",
                    models.BooleanField(default=True, help_text="Off: nothing new starts here."),
                ),
                (
                    "ssh",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="Empty: on this machine.",
                        verbose_name="SSH",
                    ),
                ),
                (
                    "workdir",
                    models.CharField(
                        blank=True,
                        help_text="Where tasks run; all nodes must share it. Empty: in the data folder or, over SSH, in the account's home.",
                        max_length=1000,
                    ),
                ),
                ("settings", models.JSONField(blank=True, default=dict)),
                (
                    "host",
                    models.CharField(
                        blank=True,
                        help_text="With PostgreSQL, the host whose workers drive it. Empty: the first that tries.",
                        max_length=255,
                    ),
                ),
                (
                    "groups",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Only these groups may use it. Empty: everyone.",
                    ),
                ),
                (
                    "trusted_groups",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Who may use it while it lacks a protection, or run tasks across a cluster's nodes, besides superusers. The risk: their tasks may then do all that the account there can, such as read other people's files or, on this machine, the database and keys.",
                    ),
                ),
                (
                    "price",
                    models.FloatField(
                        default=0,
                        help_text="Of one core-hour, for quotes, in the lab's own currency.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                ("key", models.UUIDField(default=uuid.uuid4, editable=False)),
                ("protections", models.JSONField(default=list, editable=False)),
                (
                    "memory_mb",
                    models.PositiveIntegerField(
                        default=0, editable=False, verbose_name="memory (MB)"
                    ),
                ),
                ("inspected_at", models.DateTimeField(editable=False, null=True)),
                ("problem", models.TextField(blank=True, editable=False)),
                ("news_at", models.DateTimeField(editable=False, null=True)),
                ("checked", models.JSONField(default=dict, editable=False)),
                ("delays", models.JSONField(default=dict, editable=False)),
                ("queues", models.JSONField(default=dict, editable=False)),
                ("default_queue", models.CharField(blank=True, editable=False, max_length=255)),
                ("flavour", models.TextField(blank=True, editable=False)),
                ("other_nodes", models.JSONField(default=list, editable=False)),
                ("nodes_lack", models.JSONField(default=list, editable=False)),
                ("status_at", models.DateTimeField(editable=False, null=True)),
                ("status_errors", models.PositiveIntegerField(default=0, editable=False)),
                ("status_problem", models.TextField(blank=True, editable=False)),
                ("put_off_at", models.DateTimeField(editable=False, null=True)),
                ("put_off", models.TextField(blank=True, editable=False)),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="one_resource_for_each_name",
                        violation_error_message="A resource with this name exists.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Pass",
            fields=[
                ("name", models.CharField(max_length=50, primary_key=True, serialize=False)),
                (
                    "remote",
                    models.BooleanField(
                        default=False, help_text="It may wait long for its resource."
                    ),
                ),
                ("due_at", models.FloatField(default=0)),
                ("holder", models.CharField(blank=True, max_length=300)),
                ("lease_until", models.FloatField(default=0)),
                ("fence", models.BigIntegerField(default=0, help_text="Rises with each lease.")),
                ("errors", models.PositiveIntegerField(default=0, help_text="In a row.")),
                (
                    "resource",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduler.resource",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "passes",
            },
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.+-]*\\Z",
                                "Use letters, digits and _ . + -, starting with a letter or a digit.",
                            )
                        ],
                    ),
                ),
                (
                    "cores",
                    models.PositiveIntegerField(
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ]
                    ),
                ),
                (
                    "sockets",
                    models.PositiveIntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                (
                    "memory_mb",
                    models.PositiveIntegerField(
                        default=0, help_text="0: that of the machine.", verbose_name="memory (MB)"
                    ),
                ),
                (
                    "gpus",
                    models.PositiveIntegerField(
                        default=0,
                        validators=[django.core.validators.MaxValueValidator(1000000)],
                        verbose_name="GPUs",
                    ),
                ),
                (
                    "software",
                    scheduler.models.fields.SoftwareField(
                        blank=True, help_text="Such as: linux, avx512", max_length=2000
                    ),
                ),
                ("rack", models.CharField(blank=True, max_length=100)),
                ("cloud", models.BooleanField(default=False, help_text="Off: on premises.")),
                (
                    "enabled",
                    models.BooleanField(
                        default=True, help_text="Off: drained; nothing new starts here."
                    ),
                ),
                ("discovered", models.BooleanField(default=False, editable=False)),
                ("queues", models.JSONField(default=list, editable=False)),
                ("state", models.CharField(default="up", editable=False, max_length=10)),
                (
                    "raw_state",
                    models.CharField(
                        blank=True, editable=False, max_length=300, verbose_name="state there"
                    ),
                ),
                (
                    "busy_cores",
                    models.PositiveIntegerField(
                        default=0, editable=False, verbose_name="cores that others use"
                    ),
                ),
                ("failures", models.JSONField(editable=False, null=True)),
                (
                    "resource",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="nodes",
                        to="scheduler.resource",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="LaunchRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "order",
                    models.IntegerField(
                        default=100, help_text="A ban wins, then the lowest order."
                    ),
                ),
                (
                    "package",
                    models.CharField(
                        blank=True,
                        max_length=100,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][A-Za-z0-9_.+-]*\\Z",
                                "Use letters, digits and _ . + -, starting with a letter or a digit.",
                            )
                        ],
                    ),
                ),
                ("methods", models.JSONField(blank=True, default=list, help_text="Any of these.")),
                ("parameter", models.CharField(blank=True, max_length=100)),
                (
                    "value",
                    models.CharField(
                        blank=True, help_text="What the parameter equals.", max_length=500
                    ),
                ),
                ("provider", models.CharField(blank=True, max_length=50)),
                (
                    "software",
                    scheduler.models.fields.SoftwareField(
                        blank=True, help_text="Nodes that have all of this.", max_length=500
                    ),
                ),
                ("ban", models.BooleanField(default=False)),
                (
                    "cores",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                ("all_free_cores", models.BooleanField(default=False)),
                (
                    "min_cores",
                    models.PositiveIntegerField(
                        default=1,
                        help_text="With all free cores: wait for this many.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                (
                    "seconds",
                    models.CharField(
                        blank=True,
                        help_text="The run time until it is learned, from cores, nodes, params and the package's features: 240 / cores",
                        max_length=500,
                    ),
                ),
                (
                    "resource",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="launch_rules",
                        to="scheduler.resource",
                    ),
                ),
            ],
            options={
                "ordering": ["order", "id"],
            },
        ),
        migrations.AddField(
            model_name="job",
            name="resource",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="jobs",
                to="scheduler.resource",
            ),
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.CharField(blank=True, default="", max_length=100)),
                (
                    "program",
                    models.CharField(blank=True, help_text="Its absolute path.", max_length=1000),
                ),
                ("env", models.JSONField(blank=True, default=dict, verbose_name="environment")),
                (
                    "setup",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Bash lines, run before each command.",
                        verbose_name="set-up lines",
                    ),
                ),
                (
                    "launcher",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Goes in front of the commands of an MPI package.",
                    ),
                ),
                (
                    "readable",
                    models.JSONField(
                        blank=True, default=list, help_text="More paths that it reads."
                    ),
                ),
                (
                    "nodes",
                    models.JSONField(blank=True, default=list, help_text="Empty: all nodes."),
                ),
                (
                    "package",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="installations",
                        to="scheduler.package",
                    ),
                ),
                (
                    "resource",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="installations",
                        to="scheduler.resource",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Downtime",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "nodes",
                    models.JSONField(blank=True, default=list, help_text="Empty: all nodes."),
                ),
                ("starts_at", models.DateTimeField()),
                ("ends_at", models.DateTimeField()),
                ("reason", models.CharField(blank=True, max_length=300)),
                ("set_aside", models.BooleanField(default=False, editable=False)),
                (
                    "resource",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="downtimes",
                        to="scheduler.resource",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Credential",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=50)),
                ("ciphertext", models.BinaryField()),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "resource",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="credentials",
                        to="scheduler.resource",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="resource",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="attempts",
                to="scheduler.resource",
            ),
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("package", models.CharField(help_text="In lower case.", max_length=100)),
                ("method", models.CharField(blank=True, max_length=200)),
                ("params", models.JSONField()),
                ("features", models.JSONField()),
                ("resource", models.CharField(max_length=100)),
                ("cores", models.PositiveIntegerField()),
                ("seconds", models.FloatField()),
                ("peak_memory_mb", models.PositiveIntegerField(verbose_name="peak memory (MB)")),
                ("cut_short", models.BooleanField(help_text="Then the time is a lower bound.")),
                (
                    "person",
                    models.BigIntegerField(help_text="The id of the user who ran it.", null=True),
                ),
                ("wall_time", models.FloatField(null=True)),
                (
                    "wait_seconds",
                    models.FloatField(help_text="In a batch system's queue.", null=True),
                ),
                ("copy_seconds", models.FloatField(null=True)),
                (
                    "imported",
                    models.CharField(
                        blank=True,
                        help_text="A checksum of its row, so that it counts once.",
                        max_length=32,
                    ),
                ),
                ("at", models.DateTimeField(help_text="When it ended.")),
            ],
            options={
                "indexes": [
                    models.Index(models.F("package"), models.F("id"), name="samples_by_package"),
                    models.Index(
                        models.F("package"),
                        models.F("id"),
                        condition=models.Q(("seconds__gte", 10)),
                        name="long_samples",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "request",
                    scheduler.models.fields.ExactJSONField(
                        default=dict, help_text="Its task, as it was submitted."
                    ),
                ),
                ("version", models.CharField(blank=True, max_length=100)),
                ("final", models.BooleanField(default=False)),
                ("after_failures", models.BooleanField(default=False)),
                (
                    "waits",
                    models.BooleanField(default=False, help_text="It comes after other steps."),
                ),
                (
                    "refers",
                    models.BooleanField(
                        default=False, help_text="It takes their files or results."
                    ),
                ),
                (
                    "gathers",
                    models.BooleanField(default=False, help_text="It takes those of many tasks."),
                ),
                (
                    "after_seconds",
                    models.FloatField(default=0, help_text="The longest path that follows it."),
                ),
                ("numbered", models.BooleanField(default=False)),
                (
                    "axes",
                    scheduler.models.fields.ExactJSONField(
                        default=list, help_text="What it varies, until its tasks are made."
                    ),
                ),
                (
                    "swept",
                    models.JSONField(default=list, help_text="The parameters that differ by task."),
                ),
                (
                    "paired",
                    models.BooleanField(
                        default=False, help_text="Each task waits only for its origin."
                    ),
                ),
                (
                    "fanned_at",
                    models.DateTimeField(help_text="When it took its files or frames.", null=True),
                ),
                (
                    "size",
                    models.PositiveIntegerField(
                        help_text="Empty until it has fanned out.", null=True
                    ),
                ),
                ("made", models.PositiveIntegerField(default=0)),
                ("due", models.BooleanField(default=False, help_text="It has tasks to make.")),
                ("problem", models.TextField(blank=True, help_text="Why it cannot make them.")),
                (
                    "cancelled",
                    models.BooleanField(
                        default=False, help_text="Holds for those it has not made."
                    ),
                ),
                (
                    "stirred",
                    models.BooleanField(
                        default=False, help_text="What follows may be out of date."
                    ),
                ),
                (
                    "gate_code",
                    models.CharField(
                        blank=True, help_text="Empty: its turn has come.", max_length=40
                    ),
                ),
                ("gate_reason", models.TextField(blank=True)),
                (
                    "standing",
                    models.CharField(
                        choices=[("open", "Open"), ("completed", "Completed"), ("stuck", "Stuck")],
                        default="open",
                        max_length=10,
                    ),
                ),
                (
                    "verdict",
                    models.TextField(
                        blank=True, help_text="What it tells those that it holds back."
                    ),
                ),
                (
                    "counts",
                    models.JSONField(
                        default=dict, help_text="Of many tasks by state, once at rest."
                    ),
                ),
                (
                    "again",
                    models.BooleanField(
                        default=False, help_text="A final step that others have outrun."
                    ),
                ),
                (
                    "definition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.definition",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        help_text="Of `each`.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.step",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "whole",
                    models.BooleanField(
                        default=True, help_text="Off once only pairs of tasks wait."
                    ),
                ),
                (
                    "after",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduler.step",
                    ),
                ),
                (
                    "step",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="scheduler.step",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField()),
                (
                    "index",
                    models.PositiveIntegerField(
                        help_text="In a step of many.", null=True, verbose_name="number"
                    ),
                ),
                ("count", models.PositiveIntegerField(null=True)),
                (
                    "origin",
                    models.PositiveIntegerField(
                        help_text="The number that it fans out from.", null=True
                    ),
                ),
                ("package", models.CharField(max_length=100)),
                ("method", models.CharField(blank=True, max_length=200)),
                ("version", models.CharField(blank=True, max_length=100)),
                ("params", scheduler.models.fields.ExactJSONField(default=dict)),
                (
                    "program_run",
                    models.TextField(blank=True, help_text="The file to run, if it is a zip."),
                ),
                ("outputs", models.JSONField(default=list)),
                ("min_cores", models.PositiveIntegerField(null=True)),
                ("max_cores", models.PositiveIntegerField(null=True)),
                ("nodes", models.PositiveIntegerField(null=True)),
                ("memory_mb", models.PositiveIntegerField(null=True, verbose_name="memory (MB)")),
                ("gpus", models.PositiveIntegerField(default=0, verbose_name="GPUs")),
                ("wall_time", models.FloatField(null=True)),
                ("resource", models.CharField(blank=True, max_length=100)),
                ("options", models.JSONField(default=dict)),
                ("retries", models.PositiveIntegerField(default=0)),
                ("retry_delay", models.FloatField(default=1)),
                ("preemptible", models.BooleanField(default=False)),
                (
                    "priority",
                    models.CharField(
                        choices=[
                            ("low", "Low"),
                            ("normal", "Normal"),
                            ("high", "High"),
                            ("urgent", "Urgent"),
                        ],
                        default="normal",
                        max_length=10,
                    ),
                ),
                ("not_before", models.FloatField(null=True)),
                ("deadline", models.FloatField(null=True)),
                (
                    "deadline_state",
                    models.CharField(blank=True, help_text="As last foreseen.", max_length=10),
                ),
                (
                    "after_seconds",
                    models.FloatField(default=0, help_text="Of the steps that wait for it."),
                ),
                ("launch", models.CharField(default="auto", max_length=10)),
                ("tags", models.JSONField(default=list)),
                ("metadata", scheduler.models.fields.ExactJSONField(default=dict)),
                (
                    "sizing",
                    models.JSONField(default=dict, help_text="What its inputs say about its size."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("defined", "Defined"),
                            ("queued", "Queued"),
                            ("scheduled", "Scheduled"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reason_code", models.CharField(blank=True, max_length=40)),
                ("reason", models.TextField(blank=True)),
                ("results", scheduler.models.fields.ExactJSONField(default=dict)),
                ("attempt_count", models.PositiveIntegerField(default=0)),
                (
                    "failures",
                    models.PositiveIntegerField(default=0, help_text="They use its retries."),
                ),
                ("faults", models.PositiveIntegerField(default=0, help_text="Not its own doing.")),
                (
                    "requeues",
                    models.PositiveIntegerField(default=0, help_text="After a failure or a fault."),
                ),
                (
                    "alone",
                    models.BooleanField(default=False, help_text="A pilot's end has cut it off."),
                ),
                (
                    "failed_on",
                    models.JSONField(default=list, help_text="Nodes, each as resource/node."),
                ),
                (
                    "restarts",
                    models.PositiveIntegerField(default=0, help_text="From a checkpoint."),
                ),
                (
                    "checkpoint",
                    models.BigIntegerField(help_text="The attempt to go on from.", null=True),
                ),
                (
                    "approved",
                    models.BooleanField(default=False, help_text="A person has started it."),
                ),
                (
                    "stirred",
                    models.BooleanField(default=False, help_text="It is held, perhaps needlessly."),
                ),
                ("waiting_since", models.DateTimeField()),
                ("ready_at", models.DateTimeField(null=True)),
                ("scheduled_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "definition",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.definition",
                    ),
                ),
                (
                    "lane",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="scheduler.lane",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "program",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.file",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "step",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="scheduler.step",
                    ),
                ),
                (
                    "submitted_by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("submit_urgent", "Can submit urgent tasks"),
                    ("run_own_programs", "Can run own programs"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Estimation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt_number", models.PositiveIntegerField()),
                ("resource", models.CharField(max_length=100)),
                ("cores", models.JSONField(help_text="By node.")),
                ("seconds", models.FloatField()),
                ("low_seconds", models.FloatField()),
                ("high_seconds", models.FloatField()),
                ("memory_mb", models.FloatField(null=True, verbose_name="peak memory (MB)")),
                (
                    "wait_seconds",
                    models.FloatField(help_text="In the resource's own queue, and for copies."),
                ),
                ("cost", models.FloatField()),
                ("source", models.CharField(max_length=300)),
                (
                    "actual_seconds",
                    models.FloatField(help_text="Once it has succeeded.", null=True),
                ),
                (
                    "error",
                    models.FloatField(
                        help_text="The estimate over the actual time, less 1.", null=True
                    ),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="estimations",
                        to="scheduler.task",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="attempt",
            name="task",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attempts",
                to="scheduler.task",
            ),
        ),
        migrations.CreateModel(
            name="TaskInput",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slot", models.CharField(blank=True, max_length=100)),
                ("path", models.TextField()),
                ("url", models.TextField(blank=True)),
                (
                    "fill",
                    models.BooleanField(default=False, help_text="It has placeholders to fill."),
                ),
                ("taken", models.BooleanField(default=False, help_text="From an earlier step.")),
                (
                    "folders",
                    models.JSONField(
                        default=list, help_text="If it is a zip to unpack: those in it."
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.file",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inputs",
                        to="scheduler.task",
                    ),
                ),
                (
                    "working",
                    models.ForeignKey(
                        help_text="With Unix line ends.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="scheduler.file",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="TimeMeasurement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cores", models.PositiveIntegerField(default=0)),
                ("postponed", models.FloatField(default=0)),
                ("queued", models.FloatField(default=0)),
                ("brokering", models.FloatField(default=0)),
                ("calculation", models.FloatField(default=0)),
                ("estimation", models.FloatField(default=0)),
                ("planning", models.FloatField(default=0)),
                ("provider", models.FloatField(default=0)),
                ("remote_queue", models.FloatField(default=0)),
                ("input_copy", models.FloatField(default=0)),
                ("output_copy", models.FloatField(default=0)),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="time_measurements",
                        to="scheduler.task",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "prefix",
                    models.CharField(editable=False, max_length=12, verbose_name="starts with"),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("core_seconds", models.FloatField()),
                ("at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField()),
                ("state", models.CharField(help_text="As its last event told it.", max_length=10)),
                ("cancelled", models.BooleanField(default=False)),
                (
                    "rounds",
                    models.PositiveIntegerField(default=0, help_text="Rises with each retry."),
                ),
                (
                    "priority",
                    models.CharField(
                        blank=True, help_text="Set once it is changed.", max_length=10
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "submitted_by",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="task",
            name="workflow",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="tasks",
                to="scheduler.workflow",
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="workflow",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="steps",
                to="scheduler.workflow",
            ),
        ),
        migrations.CreateModel(
            name="Name",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("fingerprint", models.CharField(max_length=64)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduler.task",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="scheduler.workflow",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=20)),
                ("resource", models.CharField(blank=True, max_length=100)),
                ("node", models.CharField(blank=True, max_length=100)),
                ("state", models.CharField(max_length=20)),
                ("at", models.DateTimeField()),
                (
                    "task",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="scheduler.task",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="scheduler.workflow",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="FairShare",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "weight",
                    models.FloatField(
                        default=1,
                        help_text="Twice the weight is due twice the core-hours.",
                        validators=[
                            django.core.validators.MinValueValidator(0.001),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                    ),
                ),
                (
                    "max_cores",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Held at one time, over all resources. Empty: no cap.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000),
                        ],
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("user", None), ("group", None), _connector="OR"),
                        name="user_or_group",
                    ),
                    models.UniqueConstraint(
                        django.db.models.functions.comparison.Coalesce("user", 0),
                        django.db.models.functions.comparison.Coalesce("group", 0),
                        name="one_share_for_each",
                        violation_error_message="This user or group has a fair share already.",
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="file",
            index=models.Index(
                models.F("sha256"), condition=models.Q(("owner__isnull", False)), name="uploads"
            ),
        ),
        migrations.AddConstraint(
            model_name="idempotencykey",
            constraint=models.UniqueConstraint(
                models.F("user"), models.F("key"), name="one_answer_for_each_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="node",
            constraint=models.UniqueConstraint(
                fields=("resource", "name"),
                name="one_node_for_each_name",
                violation_error_message="The resource has a node with this name.",
            ),
        ),
        migrations.AddConstraint(
            model_name="launchrule",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"),
                name="one_rule_for_each_name",
                violation_error_message="A launch rule with this name exists.",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                models.F("resource"),
                models.F("ours"),
                condition=models.Q(("closed_at", None)),
                name="open_jobs",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(models.F("native_id"), models.F("resource"), name="jobs_by_id"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                models.F("name"), condition=models.Q(("ours", True)), name="one_job_for_each_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="installation",
            constraint=models.UniqueConstraint(
                fields=("package", "resource", "version"),
                name="one_installation_for_each_version",
                violation_error_message="This version is installed on the resource already.",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["phase", "resource"], name="open_attempts"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                models.F("job"), condition=models.Q(("job__isnull", False)), name="attempts_by_job"
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(models.F("name"), name="one_attempt_for_each_name"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                models.F("task"), models.F("number"), name="one_attempt_for_each_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.CheckConstraint(
                condition=models.Q(("phase", "closed"), ("outcome", ""), _connector="XOR"),
                name="closed_with_an_outcome",
            ),
        ),
        migrations.AddIndex(
            model_name="workflow",
            index=models.Index(models.F("owner"), name="workflows_by_owner"),
        ),
        migrations.AddIndex(
            model_name="workflow",
            index=models.Index(models.F("submitted_by"), name="workflows_by_submitter"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["state", "lane", "id"], name="queue"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("project"),
                models.F("id"),
                condition=models.Q(("project__isnull", False)),
                name="by_project",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("workflow"),
                models.F("id"),
                condition=models.Q(("workflow__isnull", False)),
                name="by_workflow",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("owner"), condition=models.Q(("workflow", None)), name="by_owner"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("submitted_by"),
                condition=models.Q(("workflow", None)),
                name="by_submitter",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("step"),
                models.F("state"),
                condition=models.Q(("step__isnull", False)),
                name="by_step",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("step"),
                models.F("origin"),
                condition=models.Q(("origin__isnull", False)),
                name="by_origin",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("id"), condition=models.Q(("stirred", True)), name="stirred_tasks"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                models.F("state"),
                condition=models.Q(("deadline__isnull", False)),
                name="with_deadlines",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "state__in",
                        [
                            "defined",
                            "queued",
                            "scheduled",
                            "running",
                            "completed",
                            "failed",
                            "cancelled",
                        ],
                    )
                ),
                name="known_state",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.CheckConstraint(
                condition=models.Q(("lane", None), ("state", "queued"), _connector="OR"),
                name="only_queued_in_a_lane",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(
                models.F("step"),
                models.F("index"),
                condition=models.Q(("index__isnull", False)),
                name="one_task_for_each_number",
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(
                models.F("id"), condition=models.Q(("stirred", True)), name="stirred_steps"
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(models.F("id"), condition=models.Q(("due", True)), name="due_steps"),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(
                models.F("source"),
                condition=models.Q(("source__isnull", False)),
                name="steps_by_source",
            ),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(
                models.F("workflow"), models.F("name"), name="one_step_for_each_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="name",
            constraint=models.UniqueConstraint(
                models.F("owner"), models.F("name"), name="one_work_for_each_name"
            ),
        ),
    ]
