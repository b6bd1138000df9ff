;;;; SPDX-License-Identifier: MIT
;;;; Event designators: names, keywords, and integer codes.
;;;;
;;;; perf numbers hardware and software events alike from 0, so a code carries its kind too:
;;;; it is perf's number plus perf's type times 2^32.

(in-package #:perfzone)

(defconstant +raw-type+ 4)

(defmacro define-events (table type &body rows)
  "Each row is (CONSTANT NAME WORDS), in perf's order. TABLE gets a (CODE NAME WORDS) for each."
  (let ((codes (loop for number below (length rows) collect (+ number (ash type 32)))))
    `(progn
       ,@(loop for (constant) in rows
               for code in codes
               collect `(defconstant ,constant ,code))
       (defparameter ,table ',(mapcar (lambda (code row) (cons code (rest row))) codes rows)))))

(define-events *hardware-events* 0
  (+perf-count-hw-cpu-cycles+ "cycles" "CPU cycles")
  (+perf-count-hw-instructions+ "instructions" "instructions")
  (+perf-count-hw-cache-references+ "cache-references" "cache references")
  (+perf-count-hw-cache-misses+ "cache-misses" "cache misses")
  (+perf-count-hw-branch-instructions+ "branches" "branch instructions")
  (+perf-count-hw-branch-misses+ "branch-misses" "branch misses")
  (+perf-count-hw-bus-cycles+ "bus-cycles" "bus cycles")
  (+perf-count-hw-stalled-cycles-frontend+ "stalled-cycles-frontend" "front-end stall cycles")
  (+perf-count-hw-stalled-cycles-backend+ "stalled-cycles-backend" "back-end stall cycles")
  (+perf-count-hw-ref-cpu-cycles+ "ref-cycles" "reference cycles"))

(define-events *software-events* 1
  (+perf-count-sw-cpu-clock+ "cpu-clock" "ns of CPU clock")
  (+perf-count-sw-task-clock+ "task-clock" "ns of task clock")
  (+perf-count-sw-page-faults+ "page-faults" "page faults")
  (+perf-count-sw-context-switches+ "context-switches" "context switches")
  (+perf-count-sw-cpu-migrations+ "cpu-migrations" "CPU migrations")
  (+perf-count-sw-page-faults-min+ "minor-faults" "minor faults")
  (+perf-count-sw-page-faults-maj+ "major-faults" "major faults")
  (+perf-count-sw-alignment-faults+ "alignment-faults" "alignment faults")
  (+perf-count-sw-emulation-faults+ "emulation-faults" "emulation faults"))

(defun generic-events ()
  (append *hardware-events* *software-events*))

(defun raw-event (number)
  "The code of the event that the CPU's manual gives this NUMBER."
  (check-type number (unsigned-byte 32))
  (+ number (ash +raw-type+ 32)))

(defun code-name (code)
  (cond ((second (assoc code (generic-events))))
        ((= (ash code -32) +raw-type+) (format nil "r~(~x~)" (ldb (byte 32 0) code)))
        (t (fail "~d is no event's code. For a number from a CPU's manual, use RAW-EVENT." code))))

(defun event-names (designator)
  "The names, as libperfzone takes them, that DESIGNATOR stands for."
  (typecase designator
    (list (mapcan #'event-names designator))
    (string (list designator))
    (integer (list (code-name designator)))
    ((eql :perf-count-hw-all) (mapcar #'second *hardware-events*))
    ((eql :perf-count-sw-all) (mapcar #'second *software-events*))
    ((eql :perf-count-all) (mapcar #'second (generic-events)))
    (symbol (let ((constant (find-symbol (format nil "+~a+" (symbol-name designator)) :perfzone)))
              (if (and constant (eql 0 (search "PERF-COUNT-" (symbol-name designator))))
                  (event-names (symbol-value constant))
                  (list (string-downcase designator)))))
    (t (fail "~s does not name an event." designator))))

(defun event-words (name)
  "What a report calls the event."
  (or (third (find name (generic-events) :key #'second :test #'string-equal))
      name))
