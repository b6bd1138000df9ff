;;;; SPDX-License-Identifier: MIT
;;;; The printed report, and the two macros that print it.

(in-package #:perfzone)

(defun print-ratio (stream measurement above below scale words)
  (let ((numerator (count-of measurement above))
        (denominator (count-of measurement below)))
    (when (and numerator denominator (plusp denominator))
      (format stream "  ~,2f~a~%" (/ (* scale numerator) denominator) words))))

(defun print-missing (stream readings)
  "One line for each reason, since a machine with no PMU has one reason for ten events."
  (dolist (reason (remove-duplicates (remove nil (mapcar #'reading-reason readings))
                                     :test #'string= :from-end t))
    (format stream "  not measured: ~{~a~^, ~}~%    (~a)~%"
            (loop for reading in readings
                  when (equal (reading-reason reading) reason)
                    collect (event-words (reading-name reading)))
            reason)))

(defun print-measurement (measurement &optional (stream *trace-output*))
  "Print MEASUREMENT for people to read, and return it."
  (let ((readings (measurement-readings measurement)))
    (format stream "~&Performance counters:~%  ~,6f seconds of real time~%"
            (/ (measurement-elapsed-ns measurement) 1d9))
    (dolist (reading readings)
      (when (reading-value reading)
        (format stream "  ~:d ~a~:[~; (estimated)~]~%"
                (reading-value reading) (event-words (reading-name reading))
                (eq (reading-status reading) :estimated))))
    (print-ratio stream measurement "instructions" "cycles" 1 " instructions per cycle")
    (print-ratio stream measurement "branch-misses" "branches" 100 "% of branches missed")
    (print-ratio stream measurement "cache-misses" "cache-references" 100
                 "% of cache references missed")
    (print-missing stream readings)
    measurement))

(defun report-and-return (measurement &rest results)
  (print-measurement measurement)
  (values-list results))

(defmacro with-performance-counters (events &body body)
  "Run BODY, print what it cost this thread to *TRACE-OUTPUT*, and return its values.

EVENTS is a list of forms. Each gives a name such as \"page-faults\" or :PAGE-FAULTS, a code such as
+PERF-COUNT-HW-CPU-CYCLES+, one of :PERF-COUNT-HW-ALL, :PERF-COUNT-SW-ALL and :PERF-COUNT-ALL, or a
list of those."
  `(multiple-value-call #'report-and-return (measure ,events ,@body)))

(defmacro time+ (&body body)
  "As TIME, followed by all the hardware counters."
  `(multiple-value-call #'report-and-return
     (measure-within (lambda (run) (time (funcall run))) :perf-count-hw-all (lambda () ,@body))))
