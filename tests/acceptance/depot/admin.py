from django.contrib import admin

from .models import Shipment

admin.site.register(Shipment, list_display=("reference", "customer", "due"))
