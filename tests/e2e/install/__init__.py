"""Tests of everything between a checkout and a running pod."""
