;;;; SPDX-License-Identifier: MIT
;;;; Zones, and starting and stopping a recording.

(in-package #:perfzone)

(defun c-string (name)
  "NAME as bytes in the Lisp heap, where they survive the saving of an image."
  (let* ((octets (babel:string-to-octets (string name) :encoding :utf-8))
         (bytes (cffi:make-shareable-byte-vector (1+ (length octets)))))
    (replace (fill bytes 0) octets)))

(declaim (inline begin-zone))
(defun begin-zone (bytes)
  (cffi:with-pointer-to-vector-data (name bytes)
    (pz-zone-begin-named name)))

(defmacro with-zone (name &body body)
  "Run BODY as a zone, which ends however BODY is left. Returns BODY's values.

NAME is (FORM), where FORM gives a string or a symbol, or simply a string."
  (destructuring-bind (form) (if (listp name) name (list name))
    (let ((zone (gensym "ZONE")))
      `(let ((,zone (begin-zone ,(if (stringp form)
                                     `(load-time-value (c-string ,form) t)
                                     `(c-string ,form)))))
         (unwind-protect (locally ,@body)
           (pz-zone-end ,zone))))))

(defun check-recording (status)
  (when (minusp status)
    (cffi:with-foreign-pointer (text 512 text-bytes)
      (let ((reason (pz-last-error text text-bytes)))
        (fail "~a" (if (string= reason "") (pz-status-text status) reason)))))
  (values))

(defun start-recording (&key (output "") (app "") (build ""))
  "Record zones to OUTPUT: a .pzs file, or \"tcp://HOST:PORT\".

Not needed under `perfzone record`, or with PERFZONE_OUTPUT set."
  (cffi:with-foreign-strings ((c-output (if (pathnamep output)
                                            (uiop:native-namestring output)
                                            output))
                              (c-app app)
                              (c-build build))
    (cffi:with-foreign-object (options '(:struct options))
      (flet ((put (slot value)
               (setf (cffi:foreign-slot-value options '(:struct options) slot) value))
             (unless-empty (text)
               (if (zerop (cffi:mem-ref text :uint8)) (cffi:null-pointer) text)))
        (put 'struct-bytes (cffi:foreign-type-size '(:struct options)))
        (put 'flags 0)
        (put 'app (unless-empty c-app))
        (put 'build (unless-empty c-build))
        (put 'output (unless-empty c-output))
        (put 'buffer (cffi:null-pointer))
        (put 'buffer-bytes 0))
      (check-recording (pz-start options)))))

(defun stop-recording ()
  "Send what is left, and stop."
  (check-recording (pz-stop)))
