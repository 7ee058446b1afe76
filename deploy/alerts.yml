# Prometheus alert rules, for a scrape job named sparseshield. See docs/operations.md.
groups:
  - name: sparseshield
    rules:
      - alert: SparseshieldDown
        expr: up{job="sparseshield"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The service does not answer, so no feed is re-ranked."}
      - alert: SparseshieldDegraded
        expr: sparseshield_problems > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "/health lists a problem."}
      - alert: SparseshieldSourceBehind
        # Events that are pushed keep the lag of the last one, however long ago it came.
        expr: sparseshield_lag_seconds{source!~"http|history|discourse|mastodon-webhook"} > 600
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A source is more than ten minutes behind."}
      - alert: SparseshieldNoEvents
        expr: increase(sparseshield_posts_total[6h]) == 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "No new post has come for hours."}
      - alert: SparseshieldNoticesWaiting
        expr: sparseshield_notices_waiting > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Authors are not being told of demotions."}
      - alert: SparseshieldEvicting
        expr: increase(sparseshield_evicted_total{what="decisions"}[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: "Decisions are dropped early; raise the limits."}
