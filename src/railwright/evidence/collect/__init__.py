"""Reading devices, over SSH and Redfish, into a folder of evidence."""
