from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import gate, kube
from harness.gate import ENDLESS
from harness.local import resource
from harness.system import CommandFailed, until

NOW = datetime.now(UTC).replace(second=0, microsecond=0)
FIRST, SECOND, THIRD = (NOW - timedelta(minutes=minutes) for minutes in [30, 20, 10])


@pytest.fixture(scope="module")
def client(shared):
    shared.apply(resource("QueryCluster", "timed"))
    return shared.ready("timed")


def schedule(name, expression, sql="SELECT 1", job=None, **spec):
    template = {"cluster": "timed", "sql": sql} | (job or {})
    return resource("QuerySchedule", name, schedule=expression, jobTemplate=template, **spec)


def yearly(time):
    return f"{time.minute} {time.hour} {time.day} {time.month} *"


def stamp(time):
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def as_after_an_outage(k, manifest, days=3):
    """The schedule last made a job some days ago."""
    name = f"qsched/{manifest['metadata']['name']}"
    k.apply(manifest | {"spec": manifest["spec"] | {"suspend": True}})
    k.condition(name, "Ready", "False", "Suspended")
    last = f'{{"status": {{"lastScheduleTime": "{stamp(NOW - timedelta(days=days))}"}}}}'
    k.kubectl("patch", name, "--subresource=status", "--type=merge", "--patch", last)
    k.patch(name, spec={"suspend": False})


def job_name(name, time):
    return f"{name}-{int(time.timestamp()) // 60}"


def jobs(k, name):
    return [job["metadata"]["name"] for job in k.get("qjob", "-l", f"querycluster.dev/schedule={name}")["items"]]


def states(client, name):
    return gate.states(client, f"/* {name} */")


def test_a_job_is_made_when_the_clock_reaches_its_time(shared, client):
    shared.apply(schedule("often", "* * * * *", "SELECT $scheduled_time AS due", {"previewRows": 1}))
    status = until("a success", lambda: (found := shared.get("qsched/often")["status"])["lastSuccessfulTime"] and found)
    due = datetime.fromisoformat(status["lastScheduleTime"])
    job = shared.get(f"qjob/{job_name('often', due)}")
    assert job["status"]["preview"] == [{"due": due.isoformat()}]
    assert shared.get("qsched/often")["metadata"]["creationTimestamp"] < stamp(due)
    assert stamp(due) <= job["metadata"]["creationTimestamp"]
    assert status["nextScheduleTime"] == stamp(due + timedelta(minutes=1))
    heading, line = shared.kubectl("get", "qsched/often").splitlines()
    assert " ".join(heading.split()) == "NAME SCHEDULE TIMEZONE STATUS ACTIVE LAST SCHEDULE NEXT AGE"
    assert "* * * * *" in line and "Scheduled" in line
    shared.kubectl("delete", "qsched/often")
    until("its jobs to go with it", lambda: not jobs(shared, "often"))


def test_of_several_missed_times_the_last_runs_with_the_date_of_its_zone(shared, client):
    # Early in the day there, it is still the day before in UTC.
    zone = ZoneInfo("Pacific/Kiritimati")
    sql = "SELECT CAST($scheduled_time AS DATE) AS day, to_unixtime($scheduled_time::TIMESTAMPTZ) AS instant, $n AS n"
    template = {"previewRows": 1, "parameters": {"n": 7}}
    as_after_an_outage(shared, schedule("late", "30 2 * * *", sql, template, timeZone=zone.key), days=4)
    status = until("a success", lambda: (found := shared.get("qsched/late")["status"])["lastSuccessfulTime"] and found)
    due = datetime.fromisoformat(status["lastScheduleTime"]).astimezone(zone)
    assert (due.hour, due.minute) == (2, 30) and NOW - due < timedelta(days=1)
    [row] = shared.get(f"qjob/{job_name('late', due)}")["status"]["preview"]
    assert row == {"day": str(due.date()), "instant": str(int(due.timestamp())), "n": "7"}
    assert status["lastMissedTime"] == stamp(due - timedelta(days=1))
    # An Event is sent after the status that it repeats.
    missed = "--field-selector=involvedObject.name=late,reason=MissedSchedule"
    events = until("the Event", lambda: shared.get("events", missed)["items"])
    assert events[0]["type"] == "Warning" and "a later one is due" in events[0]["message"]


def test_a_time_past_the_starting_deadline_makes_no_job(shared):
    as_after_an_outage(shared, schedule("expired", yearly(FIRST), startingDeadlineSeconds=600))
    assert until("the miss", lambda: shared.get("qsched/expired")["status"]["lastMissedTime"]) == stamp(FIRST)
    assert jobs(shared, "expired") == []


def test_the_concurrency_policy_decides_what_a_running_job_does_to_the_next(shared, client):
    as_after_an_outage(shared, schedule("busy", yearly(FIRST), f"/* busy */ {ENDLESS}"))
    until("the first query", lambda: states(client, "busy") == ["running"])
    shared.patch("qsched/busy", spec={"schedule": yearly(SECOND)})
    assert job_name("busy", FIRST) in shared.condition("qsched/busy", "Ready", reason="WaitingForJob")["message"]
    assert jobs(shared, "busy") == [job_name("busy", FIRST)]

    shared.patch("qsched/busy", spec={"concurrencyPolicy": "Allow"})
    until("both queries", lambda: states(client, "busy") == ["running", "running"])
    assert shared.get("qsched/busy")["status"]["active"] == [{"name": job_name("busy", due)} for due in [FIRST, SECOND]]

    quick = {"sql": "/* busy */ SELECT 1"}
    shared.patch("qsched/busy", spec={"schedule": yearly(THIRD), "concurrencyPolicy": "Replace", "jobTemplate": quick})
    until("the replacement", lambda: states(client, "busy") == ["cancelled", "cancelled", "succeeded"])
    assert jobs(shared, "busy") == [job_name("busy", THIRD)]


def test_a_time_makes_one_job_through_a_change_of_leader_although_no_job_is_kept(shared, client):
    def succeeded_and_gone(count):
        until("the run", lambda: states(client, "once").count("succeeded") >= count)
        until("the job to be deleted", lambda: not jobs(shared, "once"))

    def leader():
        [pod] = [pod for pod in shared.operator_pods() if shared.metric(pod, "querycluster_operator_leader")]
        return pod["metadata"]["name"]

    operator = shared.within(kube.SYSTEM)
    operator.kubectl("scale", "deployment", "--all", "--replicas=2")
    try:
        as_after_an_outage(shared, schedule("once", yearly(FIRST), "/* once */ SELECT 1", successfulJobsHistoryLimit=0))
        succeeded_and_gone(1)
        for count, due in [(2, SECOND), (3, THIRD)]:
            leading = until("a leader", leader)
            shared.patch("qsched/once", spec={"schedule": yearly(due)})
            operator.kubectl("delete", "pod", leading)
            succeeded_and_gone(count)
    finally:
        operator.kubectl("scale", "deployment", "--all", "--replicas=1")
    shared.patch("qsched/once", spec={"failedJobsHistoryLimit": 5})
    shared.condition("qsched/once", "Ready")
    assert (states(client, "once"), jobs(shared, "once")) == (["succeeded"] * 3, [])


def test_a_job_that_cannot_be_created_is_reported_and_stays_due(shared, client):
    name = job_name("taken", FIRST)
    shared.apply(resource("QueryJob", name, cluster="absent", sql="SELECT 1"))
    as_after_an_outage(shared, schedule("taken", yearly(FIRST)))
    assert name in shared.condition("qsched/taken", "Ready", "False", "NameConflict")["message"]
    shared.kubectl("delete", f"qjob/{name}")
    shared.condition(f"qjob/{name}", "Complete")


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"expression": "30 25 * * *"}, "spec.schedule"),
        ({"timeZone": "Paris"}, "spec.timeZone"),
        ({"job": {"parameters": {"scheduled_time": 1}}}, "spec.jobTemplate.parameters.scheduled_time"),
    ],
)
def test_a_mistake_is_refused_with_its_field(shared, spec, field):
    shared.apply(schedule("wrong", **{"expression": "@daily"} | spec))
    assert shared.condition("qsched/wrong", "Ready", "False", "InvalidSpec")["message"].startswith(f"{field}: ")


def test_the_longest_name_leaves_room_for_its_jobs(shared, client):
    with pytest.raises(CommandFailed, match="at most 52 characters"):
        shared.apply(schedule("s" * 53, "@daily"))
    as_after_an_outage(shared, schedule("s" * 52, yearly(FIRST)))
    shared.condition(f"qjob/{job_name('s' * 52, FIRST)}", "Complete")
