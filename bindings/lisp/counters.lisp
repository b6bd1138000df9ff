;;;; SPDX-License-Identifier: MIT
;;;; Counting events around a body of code, with the counts as data.

(in-package #:perfzone)

(defvar *count-kernel* nil
  "True to count the kernel's work for this thread too, which needs a privilege.")

(defvar *multiplex* nil
  "True to let hardware events that do not fit take turns. Their counts are then estimates.")

(defstruct (reading (:copier nil) (:predicate nil))
  "One event's count. VALUE is NIL unless STATUS is :EXACT or :ESTIMATED; REASON then says why."
  (name "" :type string :read-only t)
  (value nil :type (or null unsigned-byte) :read-only t)
  (status :exact :read-only t)
  (reason nil :type (or null string) :read-only t))

(defstruct (measurement (:copier nil) (:predicate nil))
  "What one run of a body cost its own thread. READINGS are in the order asked."
  (elapsed-ns 0 :type unsigned-byte :read-only t)
  (elapsed-ticks 0 :type unsigned-byte :read-only t)
  (context-switches nil :type (or null unsigned-byte) :read-only t)
  (readings '() :type list :read-only t))

(defun count-of (measurement event)
  "EVENT's count, or NIL if it was not measured; and its status, or NIL if it was not asked for."
  (let ((reading (find (first (event-names event)) (measurement-readings measurement)
                       :key #'reading-name :test #'string-equal)))
    (if reading
        (values (reading-value reading) (reading-status reading))
        (values nil nil))))

(defun measured-p (status)
  (member status '(:exact :estimated)))

(defun why-not-measured (set index status)
  (let ((reason (pz-counters-reason set index))
        (words (pz-count-status-text status)))
    (if (string/= reason "")
        reason
        (subseq words (min (length words) (length "not measured: "))))))

(defun read-event (set result index)
  (flet ((element (slot type)
           (cffi:mem-aref (cffi:foreign-slot-pointer result '(:struct region-result) slot)
                          type index)))
    (let* ((status (element 'event-statuses 'count-status))
           (measured (measured-p status)))
      (make-reading :name (pz-counters-name set index)
                    :status status
                    :value (and measured (element 'event-values :uint64))
                    :reason (and (not measured) (why-not-measured set index status))))))

(defun read-region (set region)
  (cffi:with-foreign-object (result '(:struct region-result))
    (let ((status (pz-region-wait set region +wait-ms+ result)))
      (when (minusp status)
        (fail "The counts did not arrive: ~a." (pz-status-text status))))
    (cffi:with-foreign-slots ((elapsed-ns elapsed-ticks context-switches context-switches-status
                               event-count)
                              result (:struct region-result))
      (make-measurement :elapsed-ns elapsed-ns
                        :elapsed-ticks elapsed-ticks
                        :context-switches (and (measured-p context-switches-status)
                                               context-switches)
                        :readings (loop for index below event-count
                                        collect (read-event set result index))))))

(defun open-set (events)
  (cffi:with-foreign-object (set :pointer)
    (when (minusp (pz-counters-open (format nil "~{~a~^,~}" (event-names events))
                                    `(:allow-none ,@(and *count-kernel* '(:kernel))
                                                  ,@(and *multiplex* '(:multiplex)))
                                    set))
      (fail "~a" (pz-counters-last-error)))
    (cffi:mem-ref set :pointer)))

(defun check-names (set)
  "A misspelt name is the caller's mistake, unlike an event that this machine lacks."
  (dotimes (index (pz-counters-count set))
    (when (eq (pz-counters-status set index) :unknown-event)
      (fail "~a: ~a" (pz-counters-name set index) (pz-counters-reason set index)))))

(defun measure-within (around events function)
  "As CALL-MEASURING. AROUND gets a function that runs just the measured part, and calls it."
  (declare (function around function))
  (let ((set nil))
    (unwind-protect
         (cffi:with-foreign-object (region '(:struct region))
           (setf set (open-set events))
           (check-names set)
           (let ((results (multiple-value-list
                           (funcall around (lambda ()
                                             (pz-region-begin set region)
                                             (unwind-protect (funcall function)
                                               (pz-region-end set region)))))))
             (apply #'values (read-region set region) results)))
      (when set
        (pz-counters-close set)))))

(defun call-measuring (events function)
  "Call FUNCTION, counting the list of EVENTS. Returns a MEASUREMENT, then FUNCTION's values."
  (measure-within #'funcall events (coerce function 'function)))

(defun events-form (events)
  (if (listp events) `(list ,@events) events))

(defmacro measure (events &body body)
  "Run BODY, counting EVENTS, which are evaluated. Returns a MEASUREMENT, then BODY's values."
  `(call-measuring ,(events-form events) (lambda () ,@body)))
