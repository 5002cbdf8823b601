"""What a design is turned into: reports, drawings, configs and NetBox objects."""
