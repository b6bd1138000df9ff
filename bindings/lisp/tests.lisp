;;;; SPDX-License-Identifier: MIT
;;;; Tests against the real kernel, on Linux: (asdf:test-system "perfzone").

(defpackage #:perfzone/tests
  (:use #:common-lisp #:perfzone)
  (:export #:run))

(in-package #:perfzone/tests)

(defvar *tests* '())

(defmacro deftest (name &body body)
  `(progn (defun ,name () ,@body)
          (pushnew ',name *tests*)))

(defun run ()
  (dolist (test (reverse *tests*))
    (format t "~&~(~a~)~%" test)
    (funcall test))
  (format t "~d tests passed~%" (length *tests*)))

(defmacro trace-text (&body body)
  `(with-output-to-string (*trace-output*) ,@body))

(defun page-toucher (count)
  "A function that touches COUNT pages that nothing has touched before."
  (let* ((size (cffi:foreign-funcall "getpagesize" :int))
         (read-and-write 3)
         (private-and-anonymous #x22)
         (no-huge-pages 15)
         (pages (cffi:foreign-funcall "mmap" :size 0 :size (* count size) :int read-and-write
                                      :int private-and-anonymous :int -1 :long 0 :pointer)))
    (cffi:foreign-funcall "madvise" :pointer pages :size (* count size) :int no-huge-pages :int)
    (lambda ()
      (dotimes (page count)
        (setf (cffi:mem-ref pages :uint8 (* page size)) 1)))))

(defun perf-mappings ()
  (count-if (lambda (line) (search "perf_event" line)) (uiop:read-file-lines "/proc/self/maps")))

;;; The Lisp heap may take a fault or two of its own.
(deftest every-kind-of-designator-counts-the-same-faults
  (dolist (event (list "page-faults" :page-faults :perf-count-sw-page-faults
                       +perf-count-sw-page-faults+ #x100000002 :perf-count-sw-all :perf-count-all))
    (let ((touch (page-toucher 1000)))
      (assert (<= 1000 (count-of (measure (event) (funcall touch)) :page-faults) 1005)))))

(deftest the-report-is-readable
  (let* ((touch (page-toucher 1230))
         (text (trace-text (with-performance-counters (+perf-count-sw-page-faults+ "task-clock")
                             (funcall touch)))))
    (assert (search "  1,23" text))
    (assert (search " page faults" text))
    (assert (search " ns of task clock" text))))

(deftest the-bodys-values-come-back
  (trace-text
    (assert (equal '(1 2 3) (multiple-value-list (with-performance-counters ("cs") (values 1 2 3)))))
    (assert (null (multiple-value-list (with-performance-counters :perf-count-all (values)))))
    (assert (equal '(4 5) (multiple-value-list (time+ 3 (values 4 5)))))
    (assert (equal '(6 7) (multiple-value-list (with-zone ("idle") (values 6 7)))))
    (assert (equal '(8) (rest (multiple-value-list (measure () 8)))))))

(deftest a-non-local-exit-cleans-up
  (let ((before (perf-mappings)))
    (assert (eq :out (catch 'away
                       (with-performance-counters (:perf-count-sw-all)
                         (assert (> (perf-mappings) before))
                         (throw 'away :out)))))
    (assert (= before (perf-mappings)))))

(deftest hardware-events-are-counted-or-say-why-not
  (let ((readings (measurement-readings (measure (:perf-count-hw-all (raw-event #xc0)) (sleep 0))))
        (text (trace-text (time+ (sleep 0)))))
    (assert (equal (reading-name (car (last readings))) "rc0"))
    (dolist (reading readings)
      (assert (if (reading-value reading)
                  (eq (reading-status reading) :exact)
                  (plusp (length (reading-reason reading))))))
    (assert (search "Evaluation took" text))
    (assert (search "CPU cycles" text))))

(deftest mistakes-are-errors-before-the-body-runs
  (flet ((complaint (event)
           (handler-case (measure (event) (error "The body ran."))
             (perfzone-error (condition) (princ-to-string condition)))))
    (assert (search "did you mean 'page-faults'" (complaint "page-fautls")))
    (assert (search "RAW-EVENT" (complaint 4711)))
    (assert (search "does not name" (complaint 1.5)))))

(deftest ratios-and-estimates-are-printed
  (let ((text (trace-text
                (print-measurement
                 (perfzone::make-measurement
                  :readings (list (perfzone::make-reading :name "cycles" :value 2000)
                                  (perfzone::make-reading :name "instructions" :value 5000
                                                          :status :estimated)))))))
    (assert (search "5,000 instructions (estimated)" text))
    (assert (search "2.50 instructions per cycle" text))))

#+sb-thread
(deftest each-thread-counts-only-itself
  (flet ((start (pages)
           (let ((touch (page-toucher pages)))
             (sb-thread:make-thread
              (lambda () (count-of (measure (:page-faults) (funcall touch)) :page-faults))))))
    (loop for pages in '(500 1500 2500)
          for thread in (mapcar #'start '(500 1500 2500))
          do (assert (<= pages (sb-thread:join-thread thread) (+ pages 5))))))
