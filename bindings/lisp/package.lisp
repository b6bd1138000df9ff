;;;; SPDX-License-Identifier: MIT
;;;; The package and everything that it exports.

(defpackage #:perfzone
  (:use #:common-lisp)
  (:export
   ;; Counting
   #:with-performance-counters #:time+ #:measure #:call-measuring
   #:*count-kernel* #:*multiplex* #:perfzone-error
   ;; Counts as data
   #:measurement #:measurement-elapsed-ns #:measurement-elapsed-ticks
   #:measurement-context-switches #:measurement-readings #:count-of #:print-measurement
   #:reading #:reading-name #:reading-value #:reading-status #:reading-reason
   ;; Event codes
   #:+perf-count-hw-cpu-cycles+ #:+perf-count-hw-instructions+
   #:+perf-count-hw-cache-references+ #:+perf-count-hw-cache-misses+
   #:+perf-count-hw-branch-instructions+ #:+perf-count-hw-branch-misses+
   #:+perf-count-hw-bus-cycles+ #:+perf-count-hw-stalled-cycles-frontend+
   #:+perf-count-hw-stalled-cycles-backend+ #:+perf-count-hw-ref-cpu-cycles+
   #:+perf-count-sw-cpu-clock+ #:+perf-count-sw-task-clock+ #:+perf-count-sw-page-faults+
   #:+perf-count-sw-context-switches+ #:+perf-count-sw-cpu-migrations+
   #:+perf-count-sw-page-faults-min+ #:+perf-count-sw-page-faults-maj+
   #:+perf-count-sw-alignment-faults+ #:+perf-count-sw-emulation-faults+
   #:raw-event
   ;; Zones
   #:with-zone #:start-recording #:stop-recording))
