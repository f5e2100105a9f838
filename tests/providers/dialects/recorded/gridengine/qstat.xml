<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <job_list state="running">
      <JB_job_number>6</JB_job_number>
      <JB_name>deleted</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2027-01-04T11:15:21</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <master>MASTER</master>
      <slots>1</slots>
      <full_job_name>deleted</full_job_name>
      <requested_pe name="smp">3</requested_pe>
      <granted_pe name="smp">3</granted_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">3600</hard_request>
      <hard_request name="gpu" resource_contribution="0.000000">0.33333</hard_request>
      <def_hard_request name="h_vmem">1G</def_hard_request>
    </job_list>
    <job_list state="running">
      <JB_job_number>6</JB_job_number>
      <JB_name>deleted</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2027-01-04T11:15:21</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <master>SLAVE</master>
      <slots>1</slots>
      <full_job_name>deleted</full_job_name>
      <requested_pe name="smp">3</requested_pe>
      <granted_pe name="smp">3</granted_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">3600</hard_request>
      <hard_request name="gpu" resource_contribution="0.000000">0.33333</hard_request>
      <def_hard_request name="h_vmem">1G</def_hard_request>
    </job_list>
    <job_list state="running">
      <JB_job_number>6</JB_job_number>
      <JB_name>deleted</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2027-01-04T11:15:21</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <master>SLAVE</master>
      <slots>1</slots>
      <full_job_name>deleted</full_job_name>
      <requested_pe name="smp">3</requested_pe>
      <granted_pe name="smp">3</granted_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">3600</hard_request>
      <hard_request name="gpu" resource_contribution="0.000000">0.33333</hard_request>
      <def_hard_request name="h_vmem">1G</def_hard_request>
    </job_list>
    <job_list state="running">
      <JB_job_number>7</JB_job_number>
      <JB_name>paused</JB_name>
      <JB_owner>ada</JB_owner>
      <state>r</state>
      <JAT_start_time>2027-01-04T11:15:21</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <master>MASTER</master>
      <slots>1</slots>
      <full_job_name>paused</full_job_name>
      <def_hard_request name="h_vmem">1G</def_hard_request>
    </job_list>
  </queue_info>
  <job_info>
    <job_list state="pending">
      <JB_job_number>5</JB_job_number>
      <JB_name>parked</JB_name>
      <JB_owner>ada</JB_owner>
      <state>Eqw</state>
      <JB_submission_time>2027-01-04T11:15:20</JB_submission_time>
      <queue_name></queue_name>
      <master></master>
      <slots>1</slots>
      <full_job_name>parked</full_job_name>
    </job_list>
    <job_list state="pending">
      <JB_job_number>8</JB_job_number>
      <JB_name>onhold</JB_name>
      <JB_owner>ada</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2027-01-04T11:15:21</JB_submission_time>
      <queue_name></queue_name>
      <master></master>
      <slots>1</slots>
      <full_job_name>onhold</full_job_name>
    </job_list>
    <job_list state="pending">
      <JB_job_number>10</JB_job_number>
      <JB_name>array</JB_name>
      <JB_owner>ada</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2027-01-04T11:15:21</JB_submission_time>
      <queue_name></queue_name>
      <master></master>
      <slots>1</slots>
      <tasks>1-3:1</tasks>
      <full_job_name>array</full_job_name>
    </job_list>
  </job_info>
</job_info>
