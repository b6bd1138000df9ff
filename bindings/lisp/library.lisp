;;;; SPDX-License-Identifier: MIT
;;;; Loads libperfzone and declares what the rest uses of counters.h and perfzone.h.

(in-package #:perfzone)

(define-condition perfzone-error (simple-error) ()
  (:documentation "A request that libperfzone or this system turned down."))

(defun fail (control &rest arguments)
  (error 'perfzone-error :format-control control :format-arguments arguments))

(cffi:define-foreign-library libperfzone
  (:windows (:or "libperfzone.dll" "perfzone.dll"))
  (t "libperfzone.so.1"))

(let ((file (uiop:getenvp "PERFZONE_LIBRARY"))
      ;; Where it is in an installed tree, and in a checkout after `make`.
      (cffi:*foreign-library-directories*
        (append cffi:*foreign-library-directories*
                (loop for place in '("../../../../lib/" "../../build/release/lib/")
                      collect (asdf:system-relative-pathname "perfzone" place)))))
  (cffi:load-foreign-library (if file (uiop:parse-native-namestring file) 'libperfzone)))

(defconstant +wait-ms+ 10000)

(cffi:defbitfield (open-flags :uint32)
  :all-or-none :kernel :allow-none :multiplex)

(cffi:defcenum (count-status :int :allow-undeclared-values t)
  :exact :estimated :unknown-event :unsupported :denied :no-room :busy :not-scheduled
  :other-core :no-resources :lost)

(cffi:defcstruct region
  (opaque :uint64 :count 64))

(cffi:defcstruct region-result
  (elapsed-ticks :uint64)
  (elapsed-ns :uint64)
  (context-switches :uint64)
  (context-switches-status count-status)
  (event-count :uint32)
  (event-values :uint64 :count 24)
  (event-statuses count-status :count 24)
  (reserved :uint64 :count 8))

;;; The start of pz_options. Its size says that the later fields keep their defaults.
(cffi:defcstruct options
  (struct-bytes :uint32)
  (flags :uint32)
  (app :pointer)
  (build :pointer)
  (output :pointer)
  (buffer :pointer)
  (buffer-bytes :size))

(declaim (inline pz-region-begin pz-region-end pz-zone-begin-named pz-zone-end))

(cffi:defcfun "pz_counters_open" :int (events :string) (flags open-flags) (set :pointer))
(cffi:defcfun "pz_counters_close" :void (set :pointer))
(cffi:defcfun "pz_counters_last_error" :string)
(cffi:defcfun "pz_counters_count" :size (set :pointer))
(cffi:defcfun "pz_counters_name" :string (set :pointer) (index :size))
(cffi:defcfun "pz_counters_status" count-status (set :pointer) (index :size))
(cffi:defcfun "pz_counters_reason" :string (set :pointer) (index :size))
(cffi:defcfun "pz_region_begin" :int (set :pointer) (region :pointer))
(cffi:defcfun "pz_region_end" :int (set :pointer) (region :pointer))
(cffi:defcfun "pz_region_wait" :int
  (set :pointer) (region :pointer) (timeout-ms :uint32) (result :pointer))
(cffi:defcfun "pz_count_status_text" :string (status count-status))
(cffi:defcfun "pz_status_text" :string (status :int))

(cffi:defcfun "pz_start" :int (options :pointer))
(cffi:defcfun "pz_stop" :int)
(cffi:defcfun "pz_last_error" :string (text :pointer) (text-bytes :size))
(cffi:defcfun "pz_zone_begin_named" :uint64 (name :pointer))
(cffi:defcfun "pz_zone_end" :void (zone :uint64))
