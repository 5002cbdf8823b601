"""The version of Railwright. Packaging reads it from here."""

VERSION = "0.1.0"
