<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="incident" tests="32" failures="0" errors="0" skipped="0" time="68">
  <testsuite name="incident/before" tests="13" failures="0" errors="0" skipped="0" time="34">
    <testcase name="verdict" classname="incident/before">
      <system-out>collapsed, as expected</system-out>
    </testcase>
    <testcase name="redis_hit_ratio above 98.5% and below 99.5% during calm" classname="incident/before">
      <system-out>98.9%</system-out>
    </testcase>
    <testcase name="redis_hit_ratio above 88% and below 92% during scraping" classname="incident/before">
      <system-out>90%</system-out>
    </testcase>
    <testcase name="redis_hit_ratio above 73% and below 77% during hot-key" classname="incident/before">
      <system-out>75%</system-out>
    </testcase>
    <testcase name="redis_hit_ratio above 58% and below 62% during peak" classname="incident/before">
      <system-out>59.5%</system-out>
    </testcase>
    <testcase name="db_demand above 110k/s and below 130k/s during peak" classname="incident/before">
      <system-out>111k/s</system-out>
    </testcase>
    <testcase name="p99 above 999ms for shoppers, best-seller, sale-items during peak" classname="incident/before">
      <system-out>over 1 s (timed out)</system-out>
    </testcase>
    <testcase name="availability below 95% during scraping" classname="incident/before">
      <system-out>3.6%</system-out>
    </testcase>
    <testcase name="availability below 77% during hot-key" classname="incident/before">
      <system-out>0%</system-out>
    </testcase>
    <testcase name="availability below 62% during peak" classname="incident/before">
      <system-out>0%</system-out>
    </testcase>
    <testcase name="availability above 90% during recovery" classname="incident/before">
      <system-out>99.973%</system-out>
    </testcase>
    <testcase name="no wrong answers" classname="incident/before">
      <system-out>0</system-out>
    </testcase>
    <testcase name="availability at least 99% during calm (implied by the limit on redis_hit_ratio)" classname="incident/before">
      <system-out>100%</system-out>
    </testcase>
  </testsuite>
  <testsuite name="incident/after" tests="19" failures="0" errors="0" skipped="0" time="34">
    <testcase name="verdict" classname="incident/after">
      <system-out>passed</system-out>
    </testcase>
    <testcase name="redis_hit_ratio above 99.5% during peak" classname="incident/after">
      <system-out>99.56%</system-out>
    </testcase>
    <testcase name="local_hit_ratio above 80% during peak" classname="incident/after">
      <system-out>90%</system-out>
    </testcase>
    <testcase name="db_demand below 1000/s in each 1s" classname="incident/after">
      <system-out>876/s at worst, in 21–22 s</system-out>
    </testcase>
    <testcase name="db_wanted below 1000/s in each 1s during calm" classname="incident/after">
      <system-out>33/s at worst, in 1–2 s</system-out>
    </testcase>
    <testcase name="db_wanted below 1000/s in each 1s during peak" classname="incident/after">
      <system-out>130/s at worst, in 19–20 s</system-out>
    </testcase>
    <testcase name="p50 below 2ms for shoppers, best-seller, sale-items during peak" classname="incident/after">
      <system-out>0.23 ms</system-out>
    </testcase>
    <testcase name="p99 below 15ms for shoppers, best-seller, sale-items during peak" classname="incident/after">
      <system-out>3.15 ms</system-out>
    </testcase>
    <testcase name="ok above 99.99% for shoppers, best-seller, sale-items during peak" classname="incident/after">
      <system-out>100%</system-out>
    </testcase>
    <testcase name="availability above 95% during outage" classname="incident/after">
      <system-out>98.2%</system-out>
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
    <testcase name="availability at least 99% during peak (implied by the limit on redis_hit_ratio)" classname="incident/after">
      <system-out>100%</system-out>
    </testcase>
    <testcase name="availability at least 99% in each 1s (implied by the limit on db_demand)" classname="incident/after">
      <system-out>99.92% at worst, in 24–25 s</system-out>
    </testcase>
    <testcase name="availability at least 99% in each 1s during calm (implied by the limit on db_wanted)" classname="incident/after">
      <system-out>100% at worst, in 0–1 s</system-out>
    </testcase>
    <testcase name="availability at least 99% in each 1s during peak (implied by the limit on db_wanted)" classname="incident/after">
      <system-out>100% at worst, in 12–13 s, leaving out what other expectations cover</system-out>
    </testcase>
    <testcase name="availability at least 99% (implied by the limit on failed)" classname="incident/after">
      <system-out>99.9952%</system-out>
    </testcase>
    <testcase name="availability at least 99% (implied by the limit on redis_recovery)" classname="incident/after">
      <system-out>100%</system-out>
    </testcase>
  </testsuite>
</testsuites>
