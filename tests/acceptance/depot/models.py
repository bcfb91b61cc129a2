from django.db import models


class Shipment(models.Model):
    """Nothing here is unique, so a form that is sent twice makes two."""

    reference = models.CharField(max_length=20)
    customer = models.CharField(max_length=100)
    due = models.DateField()

    def __str__(self):
        return self.reference
