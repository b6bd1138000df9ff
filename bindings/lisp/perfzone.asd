;;;; SPDX-License-Identifier: MIT
;;;; The ASDF systems: perfzone, and perfzone/tests.

(defsystem "perfzone"
  :description "Performance counters and profiler zones, through libperfzone."
  :version "0.2.0"
  :license "MIT"
  :depends-on ("cffi" "babel")
  :serial t
  :components ((:file "package")
               (:file "library")
               (:file "events")
               (:file "counters")
               (:file "report")
               (:file "zones"))
  :in-order-to ((test-op (test-op "perfzone/tests"))))

(defsystem "perfzone/tests"
  :description "Tests of the perfzone system."
  :license "MIT"
  :depends-on ("perfzone")
  :components ((:file "tests"))
  :perform (test-op (operation system) (symbol-call :perfzone/tests :run)))
