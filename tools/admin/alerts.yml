# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Prometheus's alerting rules for the output of "hawser stats -o". List this file under rule_files.
groups:
  - name: hawser
    rules:
      - alert: HawserPeerUnreachable
        expr: >-
          increase(hawser_cm_failures_total{
            reason=~"(req|rep|sidr)_timeout|peer_silent|link_down|no_neighbour|no_path"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: RDMA connections fail with {{ $labels.reason }}. Run hawser why.

      - alert: HawserAdapterFailing
        expr: increase(hawser_cm_failures_total{reason=~"send_failed|send_stalled"}[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: An RDMA adapter does not send ({{ $labels.reason }}). Read dmesg.

      - alert: HawserLimitReached
        expr: increase(hawser_cm_failures_total{reason=~".*_limit|no_memory"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: RDMA requests are refused with {{ $labels.reason }}. Run hawser stats.

      - alert: HawserPeerLosingMessages
        expr: increase(hawser_cm_peer_losses_total[5m]) > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Messages to {{ $labels.peer }} on {{ $labels.dev }} are lost. Run hawser top.

      - alert: HawserSlowConnects
        expr: >-
          histogram_quantile(0.9, rate(hawser_cm_connect_seconds_bucket{direction="out"}[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A tenth of the connects on {{ $labels.dev }} take over 1 s. Run hawser top.

      - alert: HawserStatsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?hawser.prom"} > 600
        labels:
          severity: warning
        annotations:
          summary: hawser stats has not written its file for 10 minutes.
