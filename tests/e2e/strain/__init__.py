"""Support for the tests that press on limits: caps, measurements and bare connections."""
