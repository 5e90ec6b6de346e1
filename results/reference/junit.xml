<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="incident" tests="20" failures="0" errors="0" skipped="0" time="48">
  <testsuite name="incident/before" tests="7" failures="0" errors="0" skipped="0" time="24">
    <testcase name="verdict" classname="incident/before">
      <system-out>collapsed, as expected</system-out>
    </testcase>
    <testcase name="redis_hit_ratio above 98.5% during calm" classname="incident/before">
      <system-out>99%</system-out>
    </testcase>
    <testcase name="redis_hit_ratio below 65% during peak" classname="incident/before">
      <system-out>41.2%</system-out>
    </testcase>
    <testcase name="db_demand above 100k/s during peak" classname="incident/before">
      <system-out>160k/s</system-out>
    </testcase>
    <testcase name="p99 above 999ms for shoppers, best-seller during peak" classname="incident/before">
      <system-out>1 s</system-out>
    </testcase>
    <testcase name="ok below 60% for shoppers, best-seller during peak" classname="incident/before">
      <system-out>42.2%</system-out>
    </testcase>
    <testcase name="no wrong answers" classname="incident/before">
      <system-out>0</system-out>
    </testcase>
  </testsuite>
  <testsuite name="incident/after" tests="13" failures="0" errors="0" skipped="0" time="24">
    <testcase name="verdict" classname="incident/after">
      <system-out>passed</system-out>
    </testcase>
    <testcase name="redis_hit_ratio above 99.5% during peak" classname="incident/after">
      <system-out>99.86%</system-out>
    </testcase>
    <testcase name="local_hit_ratio above 80% during peak" classname="incident/after">
      <system-out>93.9%</system-out>
    </testcase>
    <testcase name="db_demand below 1000/s in each 1s" classname="incident/after">
      <system-out>879/s at worst, in 16–17 s</system-out>
    </testcase>
    <testcase name="db_wanted below 1000/s in each 1s during calm" classname="incident/after">
      <system-out>0/s at worst, in 0–1 s</system-out>
    </testcase>
    <testcase name="db_wanted below 1000/s in each 1s during peak" classname="incident/after">
      <system-out>21/s at worst, in 14–15 s</system-out>
    </testcase>
    <testcase name="p50 below 1ms for shoppers, best-seller during peak" classname="incident/after">
      <system-out>0.17 ms</system-out>
    </testcase>
    <testcase name="p99 below 7.5ms for shoppers, best-seller during peak" classname="incident/after">
      <system-out>0.97 ms</system-out>
    </testcase>
    <testcase name="ok above 99.99% for shoppers, best-seller during peak" classname="incident/after">
      <system-out>100%</system-out>
    </testcase>
    <testcase name="ok above 97% for shoppers, best-seller during outage" classname="incident/after">
      <system-out>98.7%</system-out>
    </testcase>
    <testcase name="failed below 1 in total" classname="incident/after">
      <system-out>0</system-out>
    </testcase>
    <testcase name="redis_recovery below 250ms for fault redis_down" classname="incident/after">
      <system-out>within 99.8 ms</system-out>
    </testcase>
    <testcase name="no wrong answers" classname="incident/after">
      <system-out>0</system-out>
    </testcase>
  </testsuite>
</testsuites>
