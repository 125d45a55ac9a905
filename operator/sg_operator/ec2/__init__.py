"""All traffic with AWS. The SDK's dictionaries and exceptions stop here."""
