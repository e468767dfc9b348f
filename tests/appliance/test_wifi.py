from werkzeug.test import Client
from werkzeug.wrappers import Response

from smearbox.appliance.probes import answering_probes
from smearbox.appliance.provisioning.box_settings import BoxSettings
from smearbox.appliance.wifi import hostapd_configuration, run_while_wanted, supplicant_configuration


def test_the_key_is_that_of_the_standards_test_vector():
    key = "f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e"
    assert f"wpa_psk={key}" in hostapd_configuration(BoxSettings("IEEE", "password")).splitlines()


def test_a_name_or_password_cannot_become_a_directive():
    text = '"}\nwpa=0\nkey_mgmt=NONE'
    settings = BoxSettings(text, text, clinic_wifi_name=text, clinic_wifi_password=text)
    configuration = hostapd_configuration(settings) + supplicant_configuration(settings)
    assert "wpa=0" not in configuration and "NONE" not in configuration


def test_the_radio_stays_with_a_network_for_as_long_as_it_is_wanted():
    answers = [False, True, True, True]
    run_while_wanted(["sleep", "600"], lambda: bool(answers) and answers.pop(0), patience_s=0.5, poll_s=0.01)
    assert not answers


def test_only_a_probes_own_host_and_path_are_answered():
    client = Client(answering_probes(Response("the Host check", 400)))

    def status(host, path, method="GET"):
        return client.open(path, method=method, headers={"Host": host}).status_code

    assert status("connectivitycheck.gstatic.com", "/generate_204") == 204
    assert "Success" in client.get("/hotspot-detect.html", headers={"Host": "captive.apple.com:80"}).text
    assert status("captive.apple.com", "/register") == 400
    assert status("other.example", "/generate_204") == 400
    assert status("captive.apple.com", "/hotspot-detect.html", "POST") == 400
